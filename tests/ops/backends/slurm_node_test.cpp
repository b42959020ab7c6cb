#include "agent/ops/backends/slurm_node.hpp"

#include "agent/ops/backends/slurm_output.hpp"
#include "tests/support/support.hpp"

namespace nodeward::backends::slurm {
namespace {

using collectors::Reading;
using testing::ElementsAre;
using testing::IsEmpty;

Argv load_update(const NodeRecord& node, const Reading& busy) { return slurm::load_update(node, busy, true); }

NodeRecord weighted(std::int64_t weight, const std::vector<std::string>& features) {
  return {.weight = weight, .available_features = features, .active_features = features};
}

TEST(SlurmNode, LoadIsAddedToTheSitesWeight) {
  EXPECT_THAT(load_update(weighted(10, {"ib"}), Reading::of(60)),
              ElementsAre("weight=12", "availablefeatures=ib,nodeward_10_plus_2",
                          "activefeatures=ib,nodeward_10_plus_2"));
  const NodeRecord busy = weighted(12, {"nodeward_10_plus_2", "ib"});
  EXPECT_THAT(load_update(busy, Reading::of(47)), IsEmpty());
  EXPECT_THAT(load_update(busy, Reading::of(3)),
              ElementsAre("weight=10", "availablefeatures=ib,diskidle", "activefeatures=ib,diskidle"));
  EXPECT_THAT(load_update(busy, Reading::absent()),
              ElementsAre("weight=10", "availablefeatures=ib", "activefeatures=ib"));
  EXPECT_EQ(load_update(busy, Reading::of(std::nullopt)).front(), "weight=13");
  // An administrator has changed the weight since.
  EXPECT_EQ(load_update(weighted(50, {"nodeward_10_plus_2"}), Reading::of(60)).front(), "weight=52");
}

TEST(SlurmNode, ByDefaultOnlyTheFeatureFollowsTheLoad) {
  const auto update = [](const NodeRecord& node, double busy) {
    return slurm::load_update(node, Reading::of(busy), false);
  };
  EXPECT_THAT(update(weighted(10, {"diskidle"}), 53), IsEmpty());
  EXPECT_THAT(update(weighted(10, {}), 47), IsEmpty());
  EXPECT_THAT(update(weighted(10, {"diskidle"}), 56), ElementsAre("availablefeatures=", "activefeatures="));
  EXPECT_THAT(update(weighted(13, {"nodeward_10_plus_3"}), 99),
              ElementsAre("weight=10", "availablefeatures=", "activefeatures="));
}

TEST(SlurmNode, AStateIsWordsAndAnUnknownOneIsNeverOpen) {
  EXPECT_FALSE(NodeState{"MIXED+POWER_DOWN"}.has("down drain"));
  EXPECT_TRUE(NodeState{"idle+drain"}.has("down drain"));
  EXPECT_FALSE(NodeState{"idle+new_in_2030"}.has_only("idle mixed"));
}

TEST(SlurmNode, OnlyOurOwnDrainIsLiftedAndOnlyAfterAWhile) {
  const std::vector<health::Finding> faults{{{"disk", "sda"}, "a disk", "none"}};
  const auto update = [](const std::string& reason, std::span<const health::Finding> found, std::time_t now) {
    return health_update({!reason.empty(), !reason.empty(), reason}, found, now, std::chrono::seconds{60});
  };
  const std::string sick = "nodeward health: disk sda: expected a disk, found none";
  const std::string sound = "nodeward health: sound since 1970-01-01T00:01:40Z";
  EXPECT_THAT(update("", faults, 0), ElementsAre("state=drain", "reason=" + sick));
  EXPECT_THAT(update(sick, faults, 50), IsEmpty());
  EXPECT_THAT(update(sick, {}, 100), ElementsAre("state=drain", "reason=" + sound));
  EXPECT_THAT(update(sound, {}, 159), IsEmpty());
  EXPECT_THAT(update(sound, faults, 159), ElementsAre("state=drain", "reason=" + sick));
  EXPECT_THAT(update(sound, {}, 160), ElementsAre("state=undrain"));
  EXPECT_THAT(update("new fan", faults, 0), IsEmpty());
  EXPECT_THAT(update("new fan", {}, 0), IsEmpty());
}

}  // namespace
}  // namespace nodeward::backends::slurm

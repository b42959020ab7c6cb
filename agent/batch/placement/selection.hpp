// select[], with its words looked up once so that testing a host is quick.
#pragma once

#include "agent/batch/placement/place.hpp"
#include "agent/batch/placement/range.hpp"

namespace nodeward::placement {

struct Term {
  enum class Kind {
    number,
    level,  // a numeric or Boolean resource, times `number`
    text,   // these two occur only in a comparison of texts
    host_text,
    defined,
    negative,
    negation,
    chain,
    text_comparison,
  };

  Kind kind = Kind::number;
  const resreq::Expression* source = nullptr;
  double number = 1;
  std::size_t resource = 0;
  std::string_view text;
  std::vector<Term> operands;
};

// Points into the snapshot and the request.
class Selection {
 public:
  static Result<Selection> of(const Snapshot& snapshot, const Request& request);

  [[nodiscard]] bool accepts(const Host& host) const {
    return root_.source == nullptr || evaluate(root_, host).may_be_true();
  }
  // Starts to load what accepts() will read.
  void prefetch(const Host& host) const { prefetch(root_, host); }
  // For a host that it does not accept: "diskut is 52.5 (42.5 measured + 10 reserved), needs < 50".
  [[nodiscard]] std::string objection(const Host& host) const { return objection(root_, host); }

 private:
  Selection(const Snapshot& snapshot, bool assumes_any_load, Term root)
      : snapshot_(&snapshot), assumes_any_load_(assumes_any_load), root_(std::move(root)) {}

  static void prefetch(const Term& term, const Host& host);
  [[nodiscard]] ValueRange evaluate(const Term& term, const Host& host) const;
  [[nodiscard]] ValueRange level(const Term& term, const Host& host) const;
  [[nodiscard]] ValueRange is_defined(std::size_t resource, const Host& host) const;
  [[nodiscard]] ValueRange compare_texts(const Term& term, const Host& host) const;
  [[nodiscard]] bool may_change(std::size_t resource) const;
  [[nodiscard]] std::string objection(const Term& term, const Host& host) const;
  void describe_resources(const Term& term, const Host& host, std::vector<std::string>& facts) const;

  const Snapshot* snapshot_;
  bool assumes_any_load_;
  Term root_;
};

}  // namespace nodeward::placement

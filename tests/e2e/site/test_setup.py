"""nodeward setup lsf, on made-up installations of each scheduler."""

import os
import re
import socket

import pytest
from harness import ELIM, NOBODY, needs_root, run, unshare, write
from lim import Lim, open_lim_env
from sites import CLUSTER, QUEUES, SHARED, Site, elim_like, install, starter_line

DECLARED = """\
   diskut     Numeric 60       Y           (busy % of the busiest disk)
   ssdut      Numeric 60       Y           (busy % of the busiest SSD)
"""
MAPPED = "diskut        [default]\nssdut         [default]\n"
NEW_SHARED = SHARED.replace("End Resource", DECLARED + "End Resource")
NEW_CLUSTER = CLUSTER.replace("End ResourceMap", MAPPED + "End ResourceMap")
OWN_ELIM = '#!/bin/sh\nwhile echo "1 lic ${1:-7}"; do sleep 60; done\n'


@pytest.fixture
def ibm(tmp_path):
    return Site(tmp_path / "lsf", "ibm")


@pytest.fixture
def volclava(tmp_path):
    return Site(tmp_path / "lsf", "volclava")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return install(tmp_path_factory.mktemp("prefix"))


def refuses(site, *arguments, saying):
    backups = list(site.conf.glob("nodeward-backup/*"))
    before = site.files()
    assert saying in site.apply(*arguments, status=2).stderr
    assert site.files() == before and list(site.conf.glob("nodeward-backup/*")) == backups


@pytest.mark.parametrize("kind, name", [("ibm", "elim.disk"), ("volclava", "elim"), ("openlava", "elim")])
def test_shows_then_applies_once_and_can_be_undone(tmp_path, kind, name):
    site = Site(tmp_path, kind)
    before = site.files()
    shown = site.setup().stdout
    assert site.files() == before and "Add --apply" in shown
    assert f"install nodeward's ELIM as {site.servers / name}\n" in shown

    done = site.apply()
    other_lims = " && lsadmin limrestart all" if kind == "ibm" else ""
    assert done.stdout.endswith(f"\n  lsadmin reconfig && badmin mbdrestart{other_lims}\n")
    assert (site.shared.read_text(), site.cluster.read_text()) == (NEW_SHARED, NEW_CLUSTER)
    assert (site.servers / name).read_bytes() == ELIM.read_bytes()
    assert set(site.files()) - set(before) == {str((site.servers / name).relative_to(tmp_path))}
    assert run(site.servers / name, "--version").stdout.startswith("elim.disk")

    after = site.files()
    assert site.apply().stdout.endswith("\nNothing to change.\n")
    assert site.files() == after and len(list((site.conf / "nodeward-backup").iterdir())) == 1
    site.apply("--remove")
    assert site.files() == before


def test_the_diff_is_what_diff_would_print(ibm):
    write(ibm.cluster, CLUSTER.split("Begin ResourceMap")[0])
    old = {path: write(ibm.top / f"old.{path.name}", path.read_text()) for path in (ibm.shared, ibm.cluster)}
    shown = ibm.apply().stdout
    for path, copy in old.items():
        assert run("diff", "-u", "-L", path, "-L", path, copy, path, status=1).stdout in shown


@pytest.mark.parametrize(
    "table, row",
    [
        (
            "RESOURCENAME TYPE INTERVAL INCREASING CONSUMABLE RELEASE DESCRIPTION\n",
            "diskut       Numeric 60    Y          Y          ()      (busy % of the busiest disk)",
        ),
        (
            "description increasing interval type resourcename\n",
            "(busy % of the busiest disk) Y 60 Numeric diskut",
        ),
        (
            "RESOURCENAME\tTYPE\t\tINTERVAL\tINCREASING\tDESCRIPTION\n\tfs\tBoolean\t()\t()\t(x)\n",
            "\tdiskut\tNumeric\t\t60\tY\t(busy % of the busiest disk)",
        ),
        (
            "RESOURCENAME TYPE \\\n INTERVAL INCREASING DESCRIPTION\n",
            "diskut       Numeric 60 Y (busy % of the busiest disk)",
        ),
        ("# empty\n", "diskut        Numeric     60          Y           (busy % of the busiest disk)"),
        (
            "RESOURCENAME DESCRIPTION\nfs (File server)\n",
            "diskut        Numeric     60          Y           (busy % of the busiest disk)",
        ),
    ],
)
def test_rows_fit_the_sites_header(ibm, table, row):
    write(ibm.shared, f"Begin Resource\n{table}End Resource\n")
    ibm.apply()
    assert f"Begin Resource\n{table}" in ibm.shared.read_text()
    assert row in ibm.shared.read_text().splitlines()
    assert "Nothing to change" in ibm.setup().stdout


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "crlf twice": lambda text: text.replace("\n", "\r\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "gbk": lambda text: text.replace("End", "# 磁盘乗\nEnd").encode("gbk"),
    "utf-8": lambda text: text.replace("End", "# 磁盘（繁忙）\nEnd").encode(),
    "case": lambda text: text.replace("Begin Resource", "BEGIN resource").replace("End", "END").encode(),
    "no final newline": lambda text: text.rstrip("\n").encode(),
    "dos end mark": lambda text: text.replace("\n", "\r\n").encode() + b"\x1a",
}


@pytest.mark.parametrize("form", SAVED)
def test_every_other_byte_is_kept(volclava, form):
    save = SAVED[form]
    ending = re.search(b"[\r\n]+", save("a\nb"))[0].decode()
    for path, text in ((volclava.shared, SHARED), (volclava.cluster, CLUSTER)):
        write(path, save(text))
    write(volclava.lsf_conf, save(volclava.lsf_conf.read_text()))
    assert not re.search(r"[\r\x1a]", volclava.apply().stdout)
    for path, text, rows in ((volclava.shared, SHARED, DECLARED), (volclava.cluster, CLUSTER, MAPPED)):
        before, added, after = path.read_bytes().partition(rows.replace("\n", ending).encode())
        assert added and before + after == save(text) and after.lower().startswith(b"end resource")


@pytest.mark.parametrize("last", ["", "\r\n", "\r\n# note \\"])
def test_a_missing_map_goes_after_the_hosts(ibm, last):
    hosts = "Begin Host\r\nHOSTNAME model type RESOURCES\r\nnode01 ! ! ()\r\nEnd Host" + last
    write(ibm.cluster, hosts)
    ibm.apply()
    table = f"\nBegin ResourceMap\nRESOURCENAME  LOCATION\n{MAPPED}End ResourceMap\n".replace("\n", "\r\n")
    text = ibm.cluster.read_bytes().decode()
    assert text.startswith(hosts) and text.endswith("\r\n" + table)


@needs_root
def test_owner_mode_links_and_attributes_are_kept(ibm):
    kept = write(ibm.top / "kept/shared", SHARED, 0o2640)
    os.chown(kept, NOBODY, NOBODY - 1)
    ibm.shared.unlink()
    ibm.shared.symlink_to(kept)
    try:
        os.setxattr(kept, "user.site", b"mark")
    except OSError:
        pytest.skip("this file system has no extended attributes")
    before = kept.stat()
    ibm.apply()
    after = kept.stat()
    assert ibm.shared.is_symlink() and kept.read_text() == NEW_SHARED
    assert (after.st_uid, after.st_gid, after.st_mode) == (NOBODY, NOBODY - 1, before.st_mode)
    assert os.getxattr(kept, "user.site") == b"mark"
    assert after.st_ino != before.st_ino, "written in place, so a reader could have seen half of it"


def test_included_and_live_files_are_the_ones_changed(ibm):
    clusters, resources = SHARED.split("Begin Resource")
    included = write(ibm.conf / "common/resources", "Begin Resource" + resources)
    write(ibm.shared, '#INCLUDE "common/resources"\n' + clusters)
    live = write(ibm.top / "live/lsf.cluster.hpc", CLUSTER)
    write(ibm.lsf_conf, ibm.lsf_conf.read_text() + f"LSF_LIVE_CONFDIR={live.parent}\n")
    ibm.apply()
    assert DECLARED in included.read_text() and "diskut" not in ibm.shared.read_text()
    assert (live.read_text(), ibm.cluster.read_text()) == (NEW_CLUSTER, CLUSTER)


@pytest.mark.parametrize("note", ["takes #INCLUDE for a comment", "knows no CONSUMABLE column"])
def test_rows_do_not_go_where_volclava_would_not_read_them(volclava, note):
    table = "Begin Resource\nRESOURCENAME TYPE INTERVAL INCREASING {} DESCRIPTION\nEnd Resource\n".format
    included = write(volclava.conf / "more", table(""))
    old = '#INCLUDE "more"\n' if "INCLUDE" in note else table("CONSUMABLE")
    write(volclava.shared, old)
    assert note in volclava.apply().stdout and included.read_text() == table("")
    assert volclava.shared.read_text().startswith(f"{old}\nBegin Resource\n")
    assert "Nothing to change" in volclava.setup().stdout


def test_one_tree_for_two_processors(ibm, tmp_path):
    foreign = elim_like(machine=21 if os.uname().machine != "ppc64le" else 62)
    other = write(ibm.top / "10.1/linux-other/etc/lim", foreign[:64]).parent
    write(other / "melim", "", 0o755)
    assert f"Run this again with --serverdir {other}, and give --elim FILE" in ibm.apply().stdout
    refuses(ibm, "--serverdir", other, saying="another kind of processor")
    given = write(tmp_path / "elim.disk", foreign)
    assert "Note" not in ibm.apply("--elim", given).stdout
    assert (other / "elim.disk").read_bytes() == foreign
    assert (ibm.servers / "elim.disk").read_bytes() == ELIM.read_bytes()
    refuses(ibm, "--elim", write(tmp_path / "cut", foreign[:-100]), saying="not a whole elim.disk")
    refuses(ibm, "--elim", ibm.program, saying="not a whole elim.disk")


def test_a_directory_that_several_processors_share_gets_no_program(volclava):
    write(volclava.servers / "lim", '#!/bin/sh\n# volclava\nexec "$0.$(uname -m)"\n', 0o755)
    refuses(volclava, saying="chooses by `uname`")


def test_a_newer_elim_stays_and_another_build_is_no_change(ibm):
    ibm.apply()
    write(ibm.servers / "elim.disk", ELIM.read_bytes() + b"another build", 0o755)
    assert "Nothing to change" in ibm.apply().stdout
    write(ibm.servers / "elim.disk", ELIM.read_bytes()[:-100], 0o755)
    assert "update nodeward's ELIM" in ibm.apply().stdout
    write(ibm.servers / "elim.disk", elim_like("9.0.0"), 0o755)
    refuses(ibm, saying="is of release 9.0.0, and this host has only")
    assert "update nodeward's ELIM" in ibm.apply("--elim", ELIM).stdout


def test_an_ambiguous_platform(ibm, tmp_path):
    write(ibm.top / f"10.1/older-{os.uname().machine}/etc/lim", "")
    done = ibm.setup("--conf", ibm.conf, env={"LSF_SERVERDIR": tmp_path}, status=2)
    assert "choose with --serverdir" in done.stderr


@needs_root
def test_an_administrator_who_is_not_root(volclava, installed):
    for path in [volclava.top, *volclava.top.rglob("*")]:
        os.chown(path, NOBODY, 0)
    # The capability only lets that user through pytest's private directories.
    user = f"setpriv --reuid {NOBODY} --regid {NOBODY}"
    user += " --inh-caps +dac_read_search --ambient-caps +dac_read_search"
    command = [installed, "setup", "lsf", "--apply"]
    before = volclava.files()
    done = run(*user.split(), "--clear-groups", *command, env=volclava.env, status=1)
    assert "would lose its group" in done.stderr and volclava.files() == before
    run(*user.split(), "--groups", 0, *command, env=volclava.env)
    assert volclava.shared.read_text() == NEW_SHARED and volclava.shared.stat().st_gid == 0


def test_of_several_clusters_this_hosts_is_taken(ibm):
    write(ibm.shared, SHARED.replace("hpc\n", "hpc\neda\n"))
    eda = write(ibm.conf / "lsf.cluster.eda", CLUSTER)
    refuses(ibm, saying="choose with --cluster")
    assert str(eda) in ibm.setup("--cluster", "eda").stdout
    write(eda, CLUSTER.replace("node01", socket.gethostname()))
    ibm.apply()
    assert MAPPED in eda.read_text() and ibm.cluster.read_text() == CLUSTER


def test_more_indices_and_an_upgrade(ibm):
    ibm.apply()
    done = ibm.apply("--indices", "scratchfree,diskq")
    assert re.search(r"scratchfree +Numeric 60 +N ", ibm.shared.read_text())
    assert ibm.shared.read_text().count("diskut") == 1 and "nodeward's ELIM" not in done.stdout
    write(ibm.servers / "elim.disk", elim_like("0.2.9"), 0o755)
    assert ibm.apply().stdout.endswith("administrator:\n  lsadmin limrestart all\n")
    assert [path.name for path in ibm.servers.glob("*elim*") if path.name != "melim"] == ["elim.disk"]
    assert (ibm.servers / "elim.disk").read_bytes() == ELIM.read_bytes()


@pytest.mark.parametrize("form", ["file", "link to a sibling", "link elsewhere", "with arguments"])
def test_the_sites_own_elim_keeps_working(volclava, form):
    elim = volclava.servers / "elim"
    if form.startswith("link"):
        target = "elim.lic" if "sibling" in form else "../scripts/lic"
        write((volclava.servers / target).resolve(), OWN_ELIM, 0o755)
        elim.symlink_to(target)
    else:
        write(elim, OWN_ELIM, 0o755)
    if form == "with arguments":
        write(volclava.cluster, "Begin Parameters\nELIMARGS = 9 $(x)\nEnd Parameters\n" + CLUSTER)
    write(volclava.servers / "elim.bak", OWN_ELIM.replace("lic", "stale"), 0o755)
    before = volclava.files()
    volclava.apply()
    assert len(list(volclava.servers.glob("elim.*"))) == 1
    assert not re.search("^ELIMARGS", volclava.cluster.read_text(), re.MULTILINE)
    assert "Nothing to change" in volclava.setup().stdout
    with Lim(elim, env=volclava.env | open_lim_env("lic diskut")) as lim:
        lim.read_until(lic=9 if form == "with arguments" else 7)
    volclava.apply("--remove")
    assert volclava.files() == before


def test_what_the_sites_elim_starts_is_never_moved(volclava):
    write(volclava.servers / "elim", '#!/bin/sh\nexec "$(dirname "$0")/elim.lic.old"\n', 0o755)
    write(volclava.servers / "elim.lic.old", OWN_ELIM, 0o755)
    assert "started a second time" in volclava.apply().stdout and (volclava.servers / "elim.lic.old").exists()
    write(volclava.cluster, "Begin Parameters\nELIMARGS=-x\nEnd Parameters\n" + volclava.cluster.read_text())
    assert "\n+#ELIMARGS=-x\n" in volclava.setup().stdout


def test_a_sites_own_elim_disk_is_kept_and_named_as_a_rival(ibm):
    write(ibm.servers / "elim.disk", OWN_ELIM.replace("lic", "diskut"), 0o755)
    write(ibm.servers / "elim.site", OWN_ELIM, 0o755)
    assert f"{ibm.servers}/elim.site2 seems to report diskut too" in ibm.apply().stdout
    assert "diskut" in (ibm.servers / "elim.site2").read_text()
    assert (ibm.servers / "elim.site").read_text() == OWN_ELIM


@pytest.mark.parametrize(
    "file, old, new, saying",
    [
        ("shared", "lic        Numeric 30       N", "diskut Numeric 30 N", "lsf.shared:10: order[diskut]"),
        ("shared", "lic        Numeric 30       N", "diskut Numeric () Y", "make its INTERVAL 60"),
        ("shared", "fs  ", "ssdut", "make its TYPE Numeric"),
        ("shared", "End Res", "diskut Numeric 60 Y （HDD busy）\nEnd Res", "`（` is a full-width character"),
        ("shared", "End Resource", "", "lsf.shared:7: section `Resource` has no End"),
        ("shared", "# The site's", '#INCLUDE "gone"\n#', "#INCLUDE"),
        ("cluster", "RESOURCENAME", "#RESOURCENAME", "lsf.cluster.hpc:12: LSF takes this for the header"),
        ("shared", "RESOURCENAME", "# RESOURCENAME", "is missing or commented out"),
        ("cluster", "lic  ", "ssdut", "lsf.cluster.hpc:12: ssdut has one value for several hosts"),
        ("cluster", "End ResourceMap", "End ResourceMap\nBegin Host\nEnd Host", "move it below the Host"),
        ("lsf_conf", "LSF_CONFDIR=", "LSF_CONFDIR＝", "`＝` is a full-width character"),
        ("lsf_conf", "/sbin", "/gone", "/gone: No such file"),
    ],
)
def test_what_cannot_work_is_named_and_nothing_is_changed(volclava, file, old, new, saying):
    path = getattr(volclava, file)
    write(path, path.read_text().replace(old, new))
    refuses(volclava, saying=saying)


def test_other_refusals(volclava):
    refuses(volclava, "--indices", "diskqq", saying="did you mean `diskq`?")
    refuses(volclava, "--conf", volclava.servers, saying="there is no lsf.conf in")
    write(volclava.servers / "elim", "#!/bin/sh\nfor e in elim.*; do $e & done\n", 0o755)
    refuses(volclava, saying="would start itself")
    write(volclava.servers / "elim", OWN_ELIM, 0o777)
    refuses(volclava, saying="chmod go-w")
    write(volclava.shared, SHARED.encode("utf-16"))
    refuses(volclava, saying="UTF-16")


def test_a_scheduler_that_does_not_tell_must_be_named(tmp_path):
    site = Site(tmp_path, "other")
    write(site.lsf_conf, site.lsf_conf.read_text() + f"LSF_TOP={tmp_path}\nLSF_VERSION=1.0\n")
    refuses(site, saying="give --scheduler")
    assert site.setup("--scheduler", "IBM").stdout.startswith("IBM LSF")


def test_a_directory_that_cannot_be_written_stops_it_before_any_change(volclava):
    before = volclava.files()
    script = 'mount --bind -o ro "$0" "$0" && exec "$@" setup lsf --apply'
    done = run(
        *unshare("--mount"), "sh", "-c", script, volclava.conf, volclava.program, env=volclava.env, status=1
    )
    assert "nothing is changed: cannot write in" in done.stderr and volclava.files() == before


def test_binding_under_ibm(ibm, installed):
    ibm.program = installed
    refuses(ibm, "--bind", "gpu", saying="lsb.queues:8: this queue has a JOB_STARTER")
    refuses(ibm, "--bind", "norml", saying="did you mean `normal`?")
    ibm.apply()
    done = ibm.apply("--bind", "all")
    starter = f"JOB_STARTER  = {starter_line(installed.parents[1] / 'libexec/nodeward/starter.sh')}\n"
    assert ibm.queues.read_text() == QUEUES.replace("30\n", "30\n" + starter)
    assert "lsb.queues:8: this queue has" in done.stdout and done.stdout.endswith(":\n  badmin reconfig\n")
    assert not list(ibm.servers.glob("esub*")) and "Nothing to change" in ibm.setup("--bind", "all").stdout


@pytest.mark.parametrize(
    "kind, old, new, esub",
    [
        ("volclava", "", "LSB_ESUB_METHOD=nodeward\n", "esub.nodeward"),
        (
            "volclava",
            "LSB_ESUB_METHOD=site # ours\n",
            '#LSB_ESUB_METHOD=site # ours\nLSB_ESUB_METHOD="site nodeward"\n',
            "esub.nodeward",
        ),
        ("openlava", "", "", "esub"),
    ],
)
def test_binding_under_an_open_scheduler(tmp_path, installed, kind, old, new, esub):
    site = Site(tmp_path, kind, installed)
    settings, helpers = site.lsf_conf.read_text(), installed.parents[1] / "libexec/nodeward"
    write(site.lsf_conf, settings + old)
    site.apply("--bind", "normal")
    assert f"JOB_STARTER  = {starter_line(helpers / 'starter.sh')}\nEnd Queue" in site.queues.read_text()
    assert site.lsf_conf.read_text() == settings + new
    assert "only bsub runs this" in run(site.servers / esub, status=2).stderr
    assert "Nothing to change" in site.setup("--bind", "normal").stdout


@pytest.mark.parametrize("rest", ["", " /site/starter -v"])
@pytest.mark.parametrize(
    "old", [". /old/libexec/nodeward/starter.sh;", "/old/bin/nodeward-bind --on-full unbound --"]
)
def test_released_starters_are_replaced_without_being_asked(ibm, installed, old, rest):
    ibm.program = installed
    write(ibm.queues, QUEUES.replace("/site/gpu-starter", f"{old}{rest}  # binds"))
    ibm.apply()
    new = starter_line(installed.parents[1] / "libexec/nodeward/starter.sh")
    assert ibm.queues.read_text() == QUEUES.replace("/site/gpu-starter", f"{new}{rest}  # binds")
    assert "Nothing to change" in ibm.setup("--bind", "gpu").stdout


def test_the_first_default_row_starts_other_elims_everywhere(ibm):
    warning = "So elim.lic will now run on all hosts"
    assert "on all hosts" not in ibm.setup().stdout
    write(ibm.servers / "elim.lic", OWN_ELIM, 0o755)
    assert warning in ibm.setup().stdout
    write(ibm.cluster, CLUSTER.replace("[all]", "[default]"))
    assert warning not in ibm.setup().stdout


def test_a_newer_ibm_restarts_its_lims_with_bctrld(ibm):
    write(ibm.servers.parent / "bin/bctrld", "", 0o755)
    assert ibm.apply().stdout.endswith(
        "as root:\n  lsadmin reconfig && badmin mbdrestart && bctrld restart lim all\n"
    )


def test_a_sites_commands_before_the_starter_stay_before_it(ibm):
    old, new = ". /x/nodeward/starter.sh;", starter_line("/x/nodeward/starter.sh")
    write(ibm.queues, QUEUES.replace("/site/gpu-starter", f". /site/env.sh; {old}"))
    ibm.apply()
    assert f"= . /site/env.sh; {new}\n" in ibm.queues.read_text()
    write(ibm.queues, QUEUES.replace("/site/gpu-starter", f"/site/run {new}"))
    assert "must come first" in ibm.run("doctor", status=1).stdout
    ibm.apply()
    assert f"= {new} /site/run\n" in ibm.queues.read_text()

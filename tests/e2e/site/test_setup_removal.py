"""nodeward setup lsf --remove takes out our lines and files, and nothing else."""

import shlex
import shutil

import pytest
from harness import run, write
from sites import CLUSTER, QUEUES, SHARED, Site, install

OWN_ELIM = '#!/bin/sh\necho "1 lic 7"\n'
HOSTS = CLUSTER.split("\nBegin ResourceMap")[0]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return install(tmp_path_factory.mktemp("prefix"))


@pytest.fixture(params=["ibm", "volclava", "openlava"])
def site(request, tmp_path, installed):
    # A blank and a quote, because the backups name these paths in a shell's words.
    return Site(tmp_path / "the site's lsf", request.param, installed)


def edit(path, old, new):
    assert old in path.read_text()
    write(path, path.read_text().replace(old, new))


def elim_of(site):
    return site.servers / ("elim.disk" if (site.servers / "melim").exists() else "elim")


def with_elim_arguments(site):
    write(elim_of(site), OWN_ELIM, 0o750)
    write(site.servers / "elim.bak", OWN_ELIM, 0o755)
    write(site.cluster, "Begin Parameters\n# ELIMARGS=never\n  ELIMARGS = -x 9\nEnd Parameters\n" + CLUSTER)


def with_a_link_to_a_sibling(site):
    elim_of(site).symlink_to(write(site.servers / "elim.lic", OWN_ELIM, 0o755).name)


def with_its_own_diskut_row(site):
    write(site.shared, SHARED.replace("End Resource", "diskut Numeric 15 Y (ours)\nEnd Resource"))


def saved_on_windows(site):
    for path in site.shared, site.cluster, site.queues, site.lsf_conf:
        write(path, path.read_text().replace("\n", "\r\n"))


BEFORE = {
    "plain": lambda site: None,
    "own elim": lambda site: write(elim_of(site), OWN_ELIM, 0o755),
    "elim arguments": with_elim_arguments,
    "link": with_a_link_to_a_sibling,
    "own row": with_its_own_diskut_row,
    "no map": lambda site: write(site.cluster, HOSTS),
    "empty map": lambda site: write(site.cluster, HOSTS + "Begin ResourceMap\nEnd ResourceMap\n"),
    "own esub": lambda site: write(site.lsf_conf, site.lsf_conf.read_text() + "LSB_ESUB_METHOD=site # x\n"),
    "crlf": saved_on_windows,
}


@pytest.mark.parametrize("form", BEFORE)
def test_every_byte_is_as_before(site, form):
    BEFORE[form](site)
    before = site.files()
    for _ in range(2):
        site.apply()
        site.apply("--bind", "normal", "--indices", "diskq")
        changed = site.files()
        assert "Add --apply" in site.setup("--remove").stdout and site.files() == changed != before
        assert "lsadmin reconfig && badmin mbdrestart" in site.apply("--remove").stdout
        assert site.files() == before
        assert "Nothing to change" in site.apply("--remove").stdout


@pytest.mark.parametrize("has_backups", [True, False])
def test_later_edits_stay(site, has_backups):
    settings = site.lsf_conf.read_text()
    site.apply("--bind", "normal")
    edit(site.queues, "fi;", "fi; /site/starter")
    edit(site.queues, "PRIORITY     = 30", "RES_REQ = select[diskut<50]")
    edit(site.shared, "End Resource", "new Boolean () () (x)\nEnd Resource")
    edit(site.shared, "Numeric 60 ", "Numeric 15 ")
    write(site.lsf_conf, site.lsf_conf.read_text().replace("=nodeward", '="nodeward new"') + "A=1\n")
    method = 'LSB_ESUB_METHOD="new"\n' if "LSB_ESUB_METHOD" in site.lsf_conf.read_text() else ""
    if has_backups:
        edit(site.shared, "busiest disk", "fullest disk")
    else:
        shutil.rmtree(site.conf / "nodeward-backup")

    assert "lsb.queues:3: this line names diskut" in site.apply("--remove").stdout
    assert site.queues.read_text() == QUEUES.replace(
        "PRIORITY     = 30", "RES_REQ = select[diskut<50]\nJOB_STARTER  = /site/starter"
    )
    assert site.shared.read_text() == SHARED.replace("End Resource", "new Boolean () () (x)\nEnd Resource")
    assert (site.cluster.read_text(), site.lsf_conf.read_text()) == (CLUSTER, f"{settings}{method}A=1\n")
    assert [path.name for path in site.servers.iterdir() if path.name != "melim"] == ["lim"]


def test_released_starters_go_too(site):
    for old in ". /usr/libexec/nodeward/starter.sh;", "/usr/bin/nodeward-bind --on-full unbound --":
        write(site.queues, QUEUES.replace("30\n", f"30\nJOB_STARTER = {old}\n"))
        site.apply("--remove")
        assert site.queues.read_text() == QUEUES


def apply_with_a_script_for_a_record(site):
    """Leaves a backup in its other stored form. Returns the script."""
    site.apply()
    [record] = site.conf.glob("nodeward-backup/*/changes")
    steps = [": >" + shlex.quote(str(record.with_name("undone")))]
    for kind, *paths in map(shlex.split, record.read_text().splitlines()[1:]):
        copy = ["cp", "-va", "--remove-destination", str(record.with_name(paths[0]))] if paths[1:] else []
        steps.insert(0, shlex.join([*(copy or ["rm", "-vf"]), paths[-1]]))
    record.unlink()
    write(record.with_name("undo.sh"), "set -e\n" + "\n".join(steps) + "\n")
    return record.with_name("undo.sh")


def test_a_backup_with_a_script_still_tells_whose_rows_are_whose(site):
    with_its_own_diskut_row(site)
    before = site.files()
    apply_with_a_script_for_a_record(site)
    site.apply("--remove")
    assert site.files() == before


def test_a_record_of_another_version_is_refused(site):
    site.apply()
    edit(*site.conf.glob("nodeward-backup/*/changes"), "nodeward-changes 1", "nodeward-changes 2")
    assert "of a later release" in site.apply("--remove", status=2).stderr


def test_a_run_that_was_undone_claims_no_row(site):
    run("sh", apply_with_a_script_for_a_record(site))
    with_its_own_diskut_row(site)
    edit(site.cluster, "End ResourceMap", "diskut [default]\nEnd ResourceMap")
    before = site.files()
    assert "the site's own and stays" in site.apply("--remove").stdout and site.files() == before


def test_live_copies_and_the_files_that_they_hide(site):
    edit(site.lsf_conf, "LSF_CONFDIR", f'LSF_LIVE_CONFDIR="{site.top}/live"\nLSF_CONFDIR')
    site.apply("--bind", "normal")
    cluster = write(site.top / "live/lsf.cluster.hpc", site.cluster.read_text())
    queues = write(site.top / "live/lsbatch/hpc/configdir/lsb.queues", site.queues.read_text())
    site.apply("--remove")
    assert cluster.read_text() == site.cluster.read_text() == CLUSTER
    assert queues.read_text() == site.queues.read_text() == QUEUES

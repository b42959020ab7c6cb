"""`cmake --install`, and the man pages and completion that it installs."""

import os
import re
import shutil

import pytest
from harness import BIN, CHECKOUT, run, write

PAGES = {"elim.disk": 8, "nodeward-bind": 1, "nodeward": 1, "nodewardd": 8}


def install(prefix, destdir="", **options):
    env = {"PATH": os.environ["PATH"], "DESTDIR": destdir}
    run("cmake", "--install", CHECKOUT / "build", "--prefix", prefix, env=env, **options)


@pytest.mark.parametrize(
    "given, is_staged", [("/usr", True), ("/opt/nw/", True), ("/", True), ("a b", False)]
)
def test_every_path_names_the_prefix(tmp_path, given, is_staged):
    install(given, tmp_path if is_staged else "", cwd=tmp_path)
    home = tmp_path / given.strip("/")
    prefix = given.rstrip("/") if is_staged else str(home)
    files = [path for path in tmp_path.rglob("*") if not path.is_dir()]
    outside = {str(path.relative_to(tmp_path)) for path in files if not path.is_relative_to(home)}
    assert outside == ({"etc/nodeward/nodeward.conf", "etc/default/nodeward"} if given == "/usr" else set())
    assert (home / "share/doc/nodeward/etc/nodeward/nodeward.conf").exists() == (given != "/usr")

    units = list((home / "lib/systemd").rglob("*.service"))
    started = {re.search('^ExecStart="(.*)"', unit.read_text(), re.MULTILINE)[1] for unit in units}
    assert len(units) == 4 and started == {f"{prefix}/bin/nodeward", f"{prefix}/bin/nodewardd"}
    helpers = home / "libexec/nodeward"
    assert f":{prefix}/bin:" in (helpers / "starter.sh").read_text()
    for path in [*units, helpers / "starter.sh", *home.glob("share/man/*/*")]:
        assert "/usr/local" not in path.read_text(), path
    assert all(path.resolve(strict=True).is_relative_to(home) for path in files if path.is_symlink())
    assert run(helpers / "lsf-bin/bsub", "-V").stdout.startswith("bsub (nodeward)")
    assert {path.name for path in (home / "bin").iterdir()} == set(PAGES)
    assert os.access(helpers / "esub.nodeward", os.X_OK) and os.access(helpers / "elim.disk", os.X_OK)


def test_a_sites_settings_are_never_overwritten(tmp_path):
    edited = write(tmp_path / "etc/nodeward/nodeward.conf", "INTERVAL=7\n")
    os.utime(edited, (0, 0))
    (tmp_path / "etc/default").mkdir()
    linked = tmp_path / "etc/default/nodeward"
    linked.symlink_to("on-a-share-that-is-not-mounted")
    install("/usr", tmp_path)
    assert edited.read_text() == "INTERVAL=7\n" and linked.is_symlink() and not linked.exists()


def test_setup_finds_the_installed_helpers(tmp_path):
    install(tmp_path / "prefix")
    site = tmp_path / "site"
    write(site / "lsf.conf", f"LSF_SERVERDIR={site}\n")
    write(site / "lsf.shared", "Begin Cluster\nClusterName\nlab\nEnd Cluster\n")
    write(site / "lsf.cluster.lab", "Begin Host\nHOSTNAME model type server\nnode ! ! 1\nEnd Host\n")
    write(site / "lsb.queues", "Begin Queue\nQUEUE_NAME = normal\nEnd Queue\n")
    options = ["--conf", site, "--scheduler", "volclava", "--bind", "all", "--apply"]
    run(tmp_path / "prefix/bin/nodeward", "setup", "lsf", *options)
    helpers = tmp_path / "prefix/libexec/nodeward"
    assert (site / "elim").read_bytes() == (helpers / "elim.disk").read_bytes()
    assert f". {helpers}/starter.sh;" in (site / "lsb.queues").read_text()
    assert (site / "esub.nodeward").resolve() == helpers / "esub.nodeward"


def test_the_installed_settings_set_nothing():
    for name, expected in {"nodeward.conf": ["CONF_VERSION=1"], "nodeward.default": []}.items():
        assert re.findall(r"^[^#\n].*", (CHECKOUT / "packaging" / name).read_text(), re.MULTILINE) == expected


def page(name):
    """Its source, without the marks for bold and italics."""
    text = (CHECKOUT / "docs/man" / f"{name}.scd").read_text()
    return re.sub(r"\*|\b_|_\b", "", text)


def commands(program, *verbs):
    """The program and each of its verbs, at any depth, with the long options that its --help lists."""
    text = run(BIN / program, *verbs, "--help").stdout
    yield verbs, re.findall(r"^ +(?:-\w, )?(--[\w-]+)", text, re.MULTILINE)
    if " VERB " in text.splitlines()[0]:
        for verb in re.findall(r"^ +([a-z-]+)  ", text.split("\nOptions:")[0], re.MULTILINE):
            yield from commands(program, *verbs, verb)


@pytest.mark.parametrize("program", PAGES)
def test_a_page_has_every_verb_and_option(program):
    text = page(f"{program}.{PAGES[program]}")
    for heading in ("EXAMPLES", "EXIT STATUS", "FILES", "ENVIRONMENT"):
        assert f"\n# {heading}\n" in text
    listed = dict(commands(program))
    for verbs, options in listed.items():
        # A verb's entry is its unindented line and the indented ones below.
        entry = re.search(rf"^(?:\w+, )*{' '.join(verbs)}(?![\w-]).*\n(?:\t.*\n|\n)*", text, re.MULTILINE)
        assert entry or not verbs, verbs
        for option in set(options) - ({"--help", "--version"} if verbs else set()):
            assert re.search(rf"{option}(?![\w-])", entry[0] if verbs else text), (verbs, option)
    known = {option for options in listed.values() for option in options}
    if program != "nodeward-bind":  # its example has one of mpirun's
        assert set(re.findall(r"--[a-z][a-z-]+", text)) - {"--now", "--user"} <= known


def test_the_settings_page_has_every_key():
    table = (CHECKOUT / "agent/lsf/settings/nodeward_conf.cpp").read_text()
    keys = re.findall(r'\{"([A-Z_]+)",', table)
    assert len(keys) > 15 and [key for key in keys if key not in page("nodeward.conf.5")] == []


@pytest.mark.skipif(not shutil.which("scdoc"), reason="there is no scdoc, so no page was built")
def test_each_unit_names_an_installed_page(tmp_path):
    install(tmp_path)
    for unit in (tmp_path / "lib/systemd").rglob("nodeward*"):
        named = re.findall(r"man:(\S+)\((\d)\)", unit.read_text())
        assert named, unit
        for name, section in named:
            assert (tmp_path / f"share/man/man{section}/{name}.{section}").stat().st_size > 0


def completions(line, cwd):
    """What bash would offer for a tab at the end of the line."""
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        read -ra registered < <(complete -p "${1##*/}")
        "${registered[-2]}" "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}" """
    argv = ["bash", "-c", script, CHECKOUT / "packaging/completion.bash", *line.split(" ")]
    done = run(*argv, env={"PATH": f"{BIN}:/usr/bin:/bin"}, cwd=cwd)
    assert done.stderr == ""
    return set(done.stdout.split())


@pytest.mark.parametrize("program", PAGES)
def test_every_verb_and_option_is_completed(tmp_path, program):
    for verbs, options in commands(program):
        assert completions(" ".join([program, *verbs, "--"]), tmp_path) == set(options)
        assert not verbs or verbs[-1] in completions(" ".join([program, *verbs[:-1], ""]), tmp_path)


@pytest.mark.parametrize(
    "line, offered",
    [
        ("nodeward maintain re", "resume retry"),
        ("nodeward maintain start --reboot --max", "--max-parallel --max-per-group --max-failures"),
        ("nodeward bsub -o", "-o -oo"),
        (f"{BIN}/elim.disk --r", "--root --replay"),
        ("nodeward-bind -R x nodeward-t", "nodeward-topology"),
        ("nodeward-bind -R nodeward-b", ""),  # a value, for which bash offers files
        ("nodeward keygen key ", ""),
    ],
)
def test_completion(tmp_path, line, offered):
    assert completions(line, tmp_path) == set(offered.split())
    assert list(tmp_path.iterdir()) == []

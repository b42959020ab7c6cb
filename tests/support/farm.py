"""What LSF's commands print for a made-up farm."""

from pathlib import Path
from typing import Mapping

COLUMNS = "status r1m diskut faults faultset elimconf elimver elimtime"
HOST = """HOST  {}
STATUS CPUF JL/U MAX NJOBS RUN SSUSP USUSP RSV DISPATCH_WINDOW
{} 1.00 - 2 0 0 0 0 0 -

 LOAD THRESHOLD USED FOR SCHEDULING:
           r1m  faults
 loadSched   -  {}
 loadStop    -  -

{}
"""


def pretend_farm(
    work: Path, loads: Mapping[str, str], closes: Mapping[str, str], bare: str = ""
) -> dict[str, str]:
    """Returns the environment. The host `bare` has no threshold."""
    answers = {"lsload": f"HOST_NAME {COLUMNS}\n", "bhosts": ""}
    for host, load in loads.items():
        answers["lsload"] += f"{host} {load}\n"
        comment = f' ADMIN ACTION COMMENT: "{closes[host]}"\n' if host in closes else ""
        answers["bhosts"] += HOST.format(
            host, "closed_Adm" if comment else "ok", "-" if host == bare else 0.5, comment
        )
    for name, text in answers.items():
        (work / f"{name}.txt").write_text(text)
        (work / name).write_text(f"#!/bin/sh\nexec cat {work}/{name}.txt\n")
        (work / name).chmod(0o755)
    return {"PATH": f"{work}:/usr/bin:/bin", "LSF_ENVDIR": str(work)}

"""Made-up machines, some with GPUs."""

import os
import subprocess
from pathlib import Path

BIN = Path(__file__).resolve().parents[2] / "build" / "bin"


def _sets(cpus: list[int], nodes: list[int]) -> str:
    def mask(ids: list[int]) -> str:
        bits = sum(1 << each for each in ids)
        return ",".join(
            f"0x{bits >> shift & 0xFFFFFFFF:08x}" for shift in range(max(ids) // 32 * 32, -1, -32)
        )

    return " ".join(
        f'{kind}cpuset="{mask(cpus)}" {kind}nodeset="{mask(nodes)}"' for kind in ("", "complete_")
    )


def _pci_device(address: str, kind: str, vendor: str) -> str:
    return f'<object type="PCIDev" pci_busid="{address}" pci_type="{kind} [{vendor}:1000] [0000:0000] 00">'


def gpu_address(number: int) -> str:
    return f"0000:{16 + number:02x}:00.0"


def gpu_machine(sockets: list[list[int]], gpus_each: int = 2, vendor: str = "10de") -> str:
    """`sockets` has the CPUs of each. GPU n has the UUID GPU-nnnn, and each socket one InfiniBand card."""
    library = "nvml" if vendor == "10de" else "rsmi"
    parts = [f'<object type="Machine" os_index="0" {_sets(sum(sockets, []), list(range(len(sockets))))}>']
    for socket, cpus in enumerate(sockets):
        parts.append(f'<object type="Package" os_index="{socket}" {_sets(cpus, [socket])}>')
        parts.append(
            f'<object type="NUMANode" os_index="{socket}" {_sets(cpus, [socket])} local_memory="{2**33}"/>'
        )
        for cpu in cpus:
            both = f'os_index="{cpu}" {_sets([cpu], [socket])}'
            parts.append(f'<object type="Core" {both}><object type="PU" {both}/></object>')
        for gpu in range(socket * gpus_each, (socket + 1) * gpus_each):
            parts.append(
                _pci_device(gpu_address(gpu), "0302", vendor)
                + f'<object type="OSDev" name="{library}{gpu}" osdev_type="1">'
                f'<info name="NVIDIAUUID" value="GPU-{str(gpu) * 4}"/></object></object>'
            )
        parts.append(
            _pci_device(f"0000:a{socket}:00.0", "0207", "15b3")
            + f'<object type="OSDev" name="fab{socket}" osdev_type="3"/></object></object>'
        )
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<topology version="2.0">\n'
        + "\n".join(parts)
        + "</object></topology>\n"
    )


def plant(ledger: Path, machine: str) -> None:
    """Launches that use this ledger then take the machine to be that one: XML, or a synthetic description."""
    ledger.parent.mkdir(mode=0o700, exist_ok=True)
    subprocess.run(
        [BIN / "nodeward-bind", "--dry-run"],
        env={"NODEWARD_LEDGER": str(ledger)},
        check=True,
        capture_output=True,
    )
    if machine.startswith("<"):
        (ledger / "machine.xml").write_text(machine)
        machine = str(ledger / "machine.xml")
    subprocess.run([BIN / "plant_topology", ledger / f"topology.{os.geteuid()}", machine], check=True)


def large_machine(ledger: Path, cores: int) -> tuple[Path, dict[str, str]]:
    """A wrapper, and the variables with which it binds on a machine of that many cores."""
    plant(ledger, f"[numa] package:4 core:{cores // 4} pu:1")
    return BIN / "nodeward-bind-pretend", {"NODEWARD_LEDGER": str(ledger), "PRETEND_CPUS": str(cores)}

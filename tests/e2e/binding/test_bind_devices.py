"""--near and --hbm: plans for real machines' files, and launches on a made-up machine."""

import json
import socket

import pytest
from devices import gpu_address, gpu_machine, plant
from harness import BIND, NODEWARD, corpus, run, write
from tasks import CPUS, THREAD, ids, plan

# For each machine: the node of each GPU in the job's order, and of each network card that is a choice.
MACHINES = {
    "epyc-4h200-4ib": ([1, 2, 6, 7], [6, 7]),
    "epyc-8mi250x-4slingshot": ([3, 3, 1, 1, 0, 0, 2, 2], [3, 1, 0, 2]),
    "xeon-8t4-1efa": ([0, 0, 0, 0, 1, 1, 1, 1], [1]),
    "xeon-2p100-one-side": ([0, 0], [0]),
    "power9-4v100-4ib": ([0, 0, 8, 8], [0, 0, 8, 8]),
    "dgx2-16v100": ([0] * 8 + [1] * 8, []),
    "epyc-2s-8numa": ([1, 2, 5, 7], [3]),
    "power9-gpumem": ([0, 0, 8, 8], [0, 0, 8, 8]),
    "arm-2s-smt4": ([0, 1], [0, 1]),
    "xeon-2s-interleaved": ([0, 1, 1], [0]),
    "knl-snc4-hbm": ([], [0]),
    "xeon-24s-384pu": ([], [6]),
    "xeon-16s-4numa": ([], [0, 0, 1, 1, 2, 2, 3, 3]),
}


def real(name):
    return corpus(f"data/topologies/{name}.xml")


def near(machine, tasks, *more, kind="gpu", **options):
    return plan(machine, "", tasks, "--near", kind, *more, **options)


@pytest.mark.parametrize("name", MACHINES)
@pytest.mark.parametrize("kind", ["gpu", "nic"])
def test_every_device_of_a_real_machine_gets_a_rank_beside_it(name, kind):
    nodes = MACHINES[name][kind == "nic"]
    if not nodes:
        done = run(BIND, "--dry-run", "--topology", real(name), "--near", f"{kind}:strict", status=125)
        assert "this machine has no" in done.stderr
        return
    each = 4 if name == "dgx2-16v100" else 1  # it has only four cores
    tasks = plan(real(name), "affinity[core:membind=localonly]", len(nodes) // each, "--near", kind)
    assert [node for task in tasks for node in task["nodes"] * len(task[f"{kind}s"])] == nodes
    assert len({address for task in tasks for address in task[f"{kind}s"]}) == len(nodes)


@pytest.mark.parametrize(
    "name, gpus, first_cpus, cores",
    [
        ("power9-4v100-4ib", [[0, 1, 2, 3]], [8], 40),
        ("power9-4v100-4ib", [[0, 1], [2, 3]], [8, 96], 20),
        ("power9-4v100-4ib", [[rank // 10] for rank in range(40)], [*range(8, 88, 4), *range(96, 176, 4)], 1),
        ("epyc-2s-8numa", [[rank // 2] for rank in range(8)], [6, 9, 12, 15, 30, 33, 42, 45], 3),
        ("epyc-8mi250x-4slingshot", [[rank] for rank in range(8)], [48, 56, 16, 24, 0, 8, 32, 40], 8),
        ("xeon-2p100-one-side", [[0], [1]], [0, 9], 9),
        ("epyc-4h200-4ib", [[0], [1], [2], [3]], [16, 32, 96, 112], 16),
    ],
)
def test_with_no_affinity_the_ranks_divide_the_near_cores_as_mpibind_does(name, gpus, first_cpus, cores):
    order = near(real(name), 1)[0]["gpus"]
    tasks = near(real(name), len(gpus))
    assert [[order.index(gpu) for gpu in task["gpus"]] for task in tasks] == gpus
    assert [task["cpus"][0] for task in tasks] == first_cpus
    assert {len(task["cpus"]) for task in tasks} == {cores * (4 if "power9" in name else 2)}


def test_high_bandwidth_memory():
    tasks = plan(real("knl-snc4-hbm"), "affinity[core:distribute=balance]", 4, "--hbm", "only")
    assert [(task["nodes"], task["policy"]) for task in tasks] == [
        ([node], "localonly") for node in range(4, 8)
    ]
    (task,) = plan(real("knl-snc4-hbm"), "affinity[core]", 1, "--hbm", "prefer")
    assert (task["nodes"], task["policy"]) == ([4], "localprefer")
    too_much = ["-R", "rusage[mem=6GB] affinity[core]", "--dry-run", "--topology", real("knl-snc4-hbm")]
    assert "memory" in run(BIND, *too_much, "--hbm", "only", status=125).stderr
    plain = ["-R", "affinity[core]", "--dry-run", "--topology", real("power9-gpumem"), "--hbm"]
    assert "no high-bandwidth memory" in run(BIND, *plain, "only", status=125).stderr
    assert "no high-bandwidth memory" in run(BIND, *plain, "prefer").stderr


@pytest.fixture
def machine(tmp_path):
    """Two sockets of four cores and two GPUs."""
    return write(tmp_path / "machine.xml", gpu_machine([[0, 1, 2, 3], [4, 5, 6, 7]]))


def test_the_schedulers_list_gives_the_order(machine):
    tasks = near(machine, 2, env={"CUDA_VISIBLE_DEVICES": "GPU-33,0"}, kind="gpu,nic")
    assert [(task["gpus"], task["nics"], task["cpus"]) for task in tasks] == [
        ([gpu_address(3)], ["0000:a1:00.0"], [4, 5, 6, 7]),
        ([gpu_address(0)], ["0000:a0:00.0"], [0, 1, 2, 3]),
    ]


def test_a_job_gets_no_more_cores_than_it_has_slots(machine):
    tasks = near(machine, 2, env={"LSB_MCPU_HOSTS": f"{socket.gethostname()} 4"})
    assert [task["cpus"] for task in tasks] == [[0, 1], [4, 5]]


def test_taken_cores_give_a_warning_or_a_refusal(machine):
    launch = [
        BIND,
        "-R",
        "affinity[core]",
        "-n",
        4,
        "--dry-run",
        "--json",
        "--topology",
        machine,
        "--busy",
        "0-2",
    ]
    done = run(*launch, "--near", "gpu")
    assert [task["cpus"] for task in json.loads(done.stdout)["tasks"]] == [[3], [6], [4], [5]]
    assert f"rank 1 gets CPUs 6, but its GPU {gpu_address(1)} is beside CPUs 0-3" in done.stderr
    refusal = run(*launch, "--near", "gpu:strict", status=125).stderr
    assert "Of the 4 cores there, 4 are in the mask and 1 of those are free, for 2 tasks" in refusal


@pytest.mark.parametrize(
    "words, saying",
    [
        ("--near gpus", "did you mean `gpu`"),
        ("--hbm yes", "prefer or only"),
        ("--near nic --own-gpus", "needs --near gpu"),
    ],
)
def test_bad_options_are_named(words, saying):
    assert saying in run(BIND, "--on-full", "unbound", *words.split(), "true", status=125).stderr


@pytest.fixture
def gpu_host(host):
    """Each of the two CPUs is a socket with two GPUs."""
    plant(host.ledger, gpu_machine([[cpu] for cpu in host.cpus]))
    return host


def told(host, *arguments, **options):
    done = host.run(BIND, *arguments, "env", **options)
    return dict(line.split("=", 1) for line in done.stdout.splitlines()) | {"stderr": done.stderr}


def test_a_task_is_told_its_devices_and_nothing_is_hidden(gpu_host):
    env = {"CUDA_VISIBLE_DEVICES": "2,0", "NODEWARD_NEAR": "gpu,nic"}
    task = told(gpu_host, "-n", 2, "--rank", 1, env=env)
    assert ids(task["LSB_BIND_CPU_LIST"]) == CPUS[:1] and task["stderr"] == ""
    assert (task["NODEWARD_GPUS"], task["NODEWARD_GPU_INDICES"]) == (gpu_address(0), "1")
    assert (task["NODEWARD_GPU_UUIDS"], task["NODEWARD_NIC_NAMES"]) == ("GPU-0000", "fab0")
    assert task["CUDA_VISIBLE_DEVICES"] == "2,0" and not [name for name in task if name[:3] in ("UCX", "NCC")]
    task = told(gpu_host, "-n", 2, "--rank", 0, "--own-gpus", env=env)
    assert (task["CUDA_VISIBLE_DEVICES"], task["NODEWARD_GPU_INDICES"]) == ("2", "0")


def test_own_gpus_uses_the_vendors_variable(host):
    plant(host.ledger, gpu_machine([[cpu] for cpu in host.cpus], vendor="1002"))
    task = told(host, "--near", "gpu", "--own-gpus", env={"HIP_VISIBLE_DEVICES": "3"})
    assert task["ROCR_VISIBLE_DEVICES"] == "3" and "HIP_VISIBLE_DEVICES" not in task


def test_separate_launches_are_kept_apart(gpu_host):
    launch = {"env": {"CUDA_VISIBLE_DEVICES": "3"}}
    assert gpu_host.hold("-R", THREAD, "--near", "gpu", **launch).cpus == CPUS[1:2]
    assert (
        "wait"
        in gpu_host.run(BIND, "-R", THREAD, "--near", "gpu:strict", "true", status=125, **launch).stderr
    )
    second = told(gpu_host, "-R", THREAD, "--near", "gpu", **launch)
    assert ids(second["LSB_BIND_CPU_LIST"]) == CPUS[:1] and "is beside CPUs" in second["stderr"]
    assert (
        f"GPU {gpu_address(2)}  GPU {gpu_address(3)}  NIC fab1" in gpu_host.run(NODEWARD, "topology").stdout
    )


def test_the_schedulers_cores_stand_and_each_rank_is_told_its_nearest_gpu(gpu_host, tmp_path):
    first, second = gpu_host.cpus
    places = write(
        tmp_path / "places", "".join(f"{socket.gethostname()} {cpu}\n" for cpu in (second, second, first))
    )
    tasks = [
        told(gpu_host, "--near", "gpu", "--rank", k, env={"LSB_AFFINITY_HOSTFILE": places}) for k in range(3)
    ]
    assert [task["NODEWARD_GPU_INDICES"] for task in tasks] == ["2", "3", "0,1"]
    assert [int(task["LSB_BIND_CPU_LIST"]) for task in tasks] == [second, second, first]

    srun = {"SLURM_LOCALID": 0, "SLURM_STEP_TASKS_PER_NODE": 2, "SLURM_CPU_BIND_TYPE": "mask_cpu:"}
    srun["SLURM_CPU_BIND_LIST"] = f"{1 << second:#06x},{1 << first:#06x}"
    assert told(gpu_host, "--near", "gpu", env=srun, cpus=[second])["NODEWARD_GPU_INDICES"] == "2,3"


def test_a_job_with_no_gpu_runs_as_without_the_option(gpu_host):
    task = told(gpu_host, "--near", "gpu", env={"CUDA_VISIBLE_DEVICES": ""})
    assert "LSB_BIND_CPU_LIST" not in task and "this job has none of the machine's 4 GPUs" in task["stderr"]
    task = told(gpu_host, "--near", "gpu", "-R", THREAD, env={"CUDA_VISIBLE_DEVICES": "GPU-9"})
    assert "LSB_BIND_CPU_LIST" in task and "`GPU-9` in CUDA_VISIBLE_DEVICES matches none" in task["stderr"]


def test_the_site_or_the_job_names_the_cards_that_count(machine, tmp_path):
    def cards(**env):
        return [task["nics"] for task in near(machine, 2, env={"LSF_ENVDIR": tmp_path} | env, kind="nic")]

    write(tmp_path / "nodeward.conf", "MISTYPED=1\nNICS=fab1\n")
    assert cards() == [["0000:a1:00.0"]] * 2
    assert cards(NODEWARD_USE_NICS="0000:a0:*") == [["0000:a0:00.0"]] * 2


def test_each_partition_of_an_amd_card_is_a_gpu(tmp_path):
    xml = gpu_machine([[0, 1], [2, 3]], gpus_each=1, vendor="1002")
    for card in (1, 0):
        parts = f'name="rsmi{2 * card}" osdev_type="1"/><object type="OSDev" name="rsmi{2 * card + 1}"'
        xml = xml.replace(f'name="rsmi{card}"', parts)
    tasks = near(write(tmp_path / "split.xml", xml), 2, env={"ROCR_VISIBLE_DEVICES": "1,2"})
    assert [(task["gpus"], task["cpus"]) for task in tasks] == [
        ([gpu_address(0)], [0, 1]),
        ([gpu_address(1)], [2, 3]),
    ]

"""Data-parallel training through accelerate: one process per GPU, on one machine."""

import os
import signal
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

from emovote.core.devices import memory_explained, pick_device
from emovote.runtime.errors import EmovoteError


@dataclass(frozen=True)
class Team:
    """This process's place among those that share each batch."""

    rank: int = 0
    size: int = 1

    def add_up(self, tensors: list[torch.Tensor]) -> None:
        """Replace each tensor by its sum over the processes."""
        if self.size == 1:
            return
        from accelerate.utils import reduce

        total = reduce(torch.cat([tensor.flatten() for tensor in tensors]), reduction="sum")
        for tensor, part in zip(tensors, total.split([t.numel() for t in tensors]), strict=True):
            tensor.copy_(part.view_as(tensor))


def check_processes(processes: int) -> None:
    device = pick_device().type
    present = {"cuda": torch.cuda.device_count(), "mps": 1}.get(device, processes)
    if processes > present:
        raise EmovoteError(f"processes is {processes}, but this machine has {present} GPUs.")


def run_as_team(work: Callable[[Team], None], processes: int) -> None:
    if processes == 1:
        with memory_explained():
            work(Team())
        return
    threads = max(1, torch.get_num_threads() // processes)
    with tempfile.TemporaryDirectory() as folder:
        try:
            torch.multiprocessing.spawn(_join, (work, processes, threads, Path(folder)), processes)
        except (
            torch.multiprocessing.ProcessExitedException,
            torch.multiprocessing.ProcessRaisedException,
        ) as error:
            # One process's trouble makes the others fail too, with less to say.
            for message in sorted(Path(folder).glob("*.error")):
                raise EmovoteError(message.read_text("utf-8")) from error
            raise


def _join(rank: int, work: Callable[[Team], None], size: int, threads: int, folder: Path) -> None:
    import accelerate

    # torch sends SIGINT when the parent dies, which a background job would ignore.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    on_cpu = pick_device().type == "cpu"
    # The processes meet in a file and talk on loopback, so nothing listens to the network.
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    os.environ |= dict.fromkeys(["GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"], loopback)
    os.environ |= dict.fromkeys(["RANK", "LOCAL_RANK"], str(rank))
    os.environ |= dict.fromkeys(["WORLD_SIZE", "LOCAL_WORLD_SIZE"], str(size))
    os.environ["OMP_NUM_THREADS"] = str(threads)
    if not on_cpu and not accelerate.utils.check_cuda_p2p_ib_support():
        os.environ |= dict.fromkeys(["NCCL_P2P_DISABLE", "NCCL_IB_DISABLE"], "1")
    torch.set_num_threads(threads)
    torch.distributed.init_process_group(
        "gloo" if on_cpu else "nccl", (folder / "meeting").as_uri(), rank=rank, world_size=size
    )
    state = accelerate.PartialState(cpu=on_cpu)  # it also picks this process's GPU
    state.wait_for_everyone()  # NCCL takes its memory now, before passes fill the card
    try:
        with memory_explained():
            work(Team(state.process_index, state.num_processes))
    except (EmovoteError, OSError) as error:
        (folder / f"{rank}.error").write_text(str(error), "utf-8")
        raise
    state.wait_for_everyone()
    state.destroy_process_group()

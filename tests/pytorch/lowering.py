"""ExecuTorch's documented road from a module to a program for an Ethos-U."""

from pathlib import Path

import executorch.kernels.quantized  # noqa: F401 (registers the operators at a program's edges)
import torch
from executorch.backends.arm.ethosu import EthosUCompileSpec, EthosUPartitioner
from executorch.backends.arm.quantizer import EthosUQuantizer, get_symmetric_quantization_config
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower
from torch import nn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

CALIBRATION_SAMPLES = 3


def quantize(module: nn.Module, shape: tuple[int, ...], spec: EthosUCompileSpec) -> nn.Module:
    quantizer = EthosUQuantizer(spec)
    quantizer.set_global(get_symmetric_quantization_config())
    exported = torch.export.export(module.eval(), (torch.randn(shape),))
    prepared = prepare_pt2e(exported.module(check_guards=False), quantizer)
    with torch.no_grad():
        for _ in range(CALIBRATION_SAMPLES):
            prepared(torch.randn(shape))
    quantized: nn.Module = convert_pt2e(prepared)
    return quantized


def lower(
    quantized: nn.Module,
    shape: tuple[int, ...],
    spec: EthosUCompileSpec,
    path: Path,
    **config: bool,
) -> Path:
    """Writes the `.pte` file at `path`."""
    edge = to_edge_transform_and_lower(
        torch.export.export(quantized, (torch.randn(shape),)),
        partitioner=[EthosUPartitioner(spec)],
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    )
    path.write_bytes(edge.to_executorch(ExecutorchBackendConfig(**config)).buffer)
    return path


def export(
    module: nn.Module, shape: tuple[int, ...], target: str, folder: Path, **config: bool
) -> tuple[Path, list[Path]]:
    """The program, and the TOSA graph of each of its parts."""
    spec = EthosUCompileSpec(target).dump_intermediate_artifacts_to(str(folder))
    program = lower(quantize(module, shape, spec), shape, spec, folder / "model.pte", **config)
    return program, sorted(folder.glob("output_*.tosa"))

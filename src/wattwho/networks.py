"""Opening an ONNX network."""

from pathlib import Path

import onnxruntime

from wattwho.errors import InputError


def open_network(path: Path) -> onnxruntime.InferenceSession:
    """On one thread: an event is too small to share out, and idle pool threads spin."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False  # both hold on to memory between runs
    options.log_severity_level = 3
    try:
        # A session keeps the bytes that it is given, and takes no path that is not UTF-8.
        network = str(path) if str(path).isprintable() else path.read_bytes()
        return onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base class
        raise InputError(f"{path} cannot be loaded as an ONNX network ({error}). Copy or train it again.") from error

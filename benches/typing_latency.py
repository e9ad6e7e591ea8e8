"""Types into an imported model through the protocol, and times the server against a Vela run.

    python benches/typing_latency.py --avior target/release/avior [--target NPU] MODEL.tflite

Needs `vela` on the PATH or beside this Python, and Linux for the memory figures.
"""

import argparse
import json
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

Message = dict[str, Any]
# A line's number and its new text.
Edit = tuple[int, str]

DIAGNOSTICS_TARGET = 1 / 200
FIGURES_TARGET = 1 / 20
# Keystrokes arrive before scheduling starts, while it runs, and after it has ended.
PAUSE_SECONDS = (0.001, 0.040)
SAVES = 200


class Editor:
    """One open file in a running `avior lsp`."""

    def __init__(self, avior: str, path: Path) -> None:
        pipe = subprocess.PIPE
        self.server = subprocess.Popen([avior, "lsp"], stdin=pipe, stdout=pipe)
        self.document = {"uri": path.as_uri()}
        self.lines = path.read_text().split("\n")
        self.version = self.last_id = 0
        self.request("initialize", {"capabilities": {}})
        self.send(method="initialized", params={})
        item = {**self.document, "languageId": "avior", "version": 0, "text": path.read_text()}
        self.send(method="textDocument/didOpen", params={"textDocument": item})
        self.figures()

    def send(self, **message: object) -> None:
        assert self.server.stdin
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.server.stdin.flush()

    def wait(self, is_wanted: Callable[[Message], bool]) -> Message:
        assert self.server.stdout
        while True:
            length = int(self.server.stdout.readline().split(b":")[1])
            message: Message = json.loads(self.server.stdout.read(2 + length))
            if is_wanted(message):
                return message

    def request(self, method: str, params: Message) -> Message:
        self.last_id += 1
        self.send(id=self.last_id, method=method, params=params)
        return self.wait(lambda message: message.get("id") == self.last_id)

    def type(self, line: int, text: str) -> float:
        """Replaces a line, and gives the seconds until that version's diagnostics."""
        span = {"start": {"line": line, "character": 0}, "end": {"line": line + 1, "character": 0}}
        self.version += 1
        document = {**self.document, "version": self.version}
        change = {
            "textDocument": document,
            "contentChanges": [{"range": span, "text": text + "\n"}],
        }
        start = time.perf_counter()
        self.send(method="textDocument/didChange", params=change)
        self.wait(lambda message: message.get("params", {}).get("version") == self.version)
        return time.perf_counter() - start

    def figures(self) -> str:
        lenses = self.request("textDocument/codeLens", {"textDocument": self.document})
        return str(lenses["result"][0]["command"]["title"])

    def resident_mib(self) -> float:
        status = Path(f"/proc/{self.server.pid}/status").read_text()
        return int(status.split("VmRSS:")[1].split()[0]) / 1024

    def close(self) -> None:
        self.server.kill()
        self.server.wait()


def attribute_edits(lines: list[str], chance: random.Random) -> Iterator[Edit]:
    """A clamp with bounds that the server has not seen, then the line as it was."""
    layers = [number for number, line in enumerate(lines) if "activation: relu6" in line]
    while True:
        number, clip = chance.choice(layers), f"clip(0.0, {chance.uniform(1, 6):.4f})"
        yield number, lines[number].replace("relu6", clip)
        yield number, lines[number]


def shape_edits(lines: list[str], chance: random.Random) -> Iterator[Edit]:
    """Another image size, which changes the shape of every feature map."""
    number = next(number for number, line in enumerate(lines) if line.startswith("model "))
    while True:
        size = f"[1, {chance.randint(96, 256)}, {chance.randint(96, 256)},"
        yield number, re.sub(r"\[1, \d+, \d+,", size, lines[number])


def half_written_lines(lines: list[str], chance: random.Random) -> Iterator[Edit]:
    """A layer's line typed out again, a few characters at a time."""
    layers = [number for number, line in enumerate(lines) if line.lstrip().startswith("let ")]
    while True:
        number = chance.choice(layers)
        yield from ((number, lines[number][:end]) for end in range(5, len(lines[number]), 5))
        yield number, lines[number]


KINDS = [attribute_edits, shape_edits, half_written_lines]


def percentile_95(seconds: list[float]) -> float:
    return statistics.quantiles(seconds, n=20)[-1]


def measure(avior: str, path: Path, edits: int) -> dict[str, tuple[float, float]]:
    """For each kind of edit: the 95th percentile until diagnostics, and until fresh figures."""
    results, pauses = {}, random.Random(3)
    for kind in KINDS:
        editor = Editor(avior, path)
        stream = kind(editor.lines, random.Random(1))
        to_diagnostics: list[float] = []
        to_figures: list[float] = []
        for _ in range(edits):
            to_diagnostics.append(editor.type(*next(stream)))
            time.sleep(pauses.uniform(*PAUSE_SECONDS))
        while len(to_figures) < edits // 5:
            start = time.perf_counter()
            editor.type(*next(stream))
            if "SRAM" in editor.figures():
                to_figures.append(time.perf_counter() - start)
        editor.close()
        results[kind.__name__] = percentile_95(to_diagnostics), percentile_95(to_figures)
    return results


def memory_over_edits(avior: str, path: Path, edits: int) -> list[float]:
    """Resident MiB after each tenth of the edits."""
    editor = Editor(avior, path)
    streams = [kind(editor.lines, random.Random(2)) for kind in KINDS]
    samples = []
    for count in range(1, edits + 1):
        number, text = next(streams[count // 50 % len(streams)])
        editor.type(number, text)
        if count % 50 == 49:
            editor.type(number, editor.lines[number])
        if count % 10 == 0:
            editor.figures()
        if count % (edits // 10) == 0:
            samples.append(editor.resident_mib())
    editor.close()
    return samples


def memory_over_saves(avior: str, path: Path, saves: int) -> list[float]:
    """Resident MiB after each tenth of the saves, of which each changes a weight."""
    editor, weights = Editor(avior, path), path.with_suffix(".safetensors")
    contents, samples = bytearray(weights.read_bytes()), []
    for count in range(1, saves + 1):
        contents[-1] = count % 100
        weights.write_bytes(contents)
        changes = [{"uri": weights.as_uri(), "type": 2}]
        editor.send(method="workspace/didChangeWatchedFiles", params={"changes": changes})
        editor.figures()
        if count % (saves // 10) == 0:
            samples.append(editor.resident_mib())
    editor.close()
    return samples


def with_any_image_size(text: str) -> str:
    """The final pool takes its window from its input, so that a new size is no error."""
    pool = r"avg_pool2d\((\w+), size: \[\d+, \d+\]"
    return re.sub(pool, r"avg_pool2d(\1, size: [\1.shape[1], \1.shape[2]]", text)


def repeated(text: str, times: int) -> str:
    """The model's layers `times` over. Each copy reads the image cut to a height of its own."""
    head, rest = text.split(") {\n", 1)
    *layers, result, _ = rest.strip().split("\n")
    image = head.rsplit("(", 2)[-2].split(":")[0]
    names = re.findall(r"let (\w+)", "\n".join(layers))
    layer_name = re.compile(rf"(?<![.\w])({'|'.join(names)})(?![\w(:])")
    lines = [f"    let whole = {image};"]
    for copy in range(times):
        lines.append(f"    let {image} = max_pool2d(whole, size: [{copy + 1}, 1]);")
        body = "\n".join([*layers, f"    let result{copy} = {result.strip()};"])
        lines.append(layer_name.sub(rf"\1_copy{copy}", body))
    results = ", ".join(f"result{copy}" for copy in range(times))
    head = re.sub(r"#\[interface.*\n", "", head)
    return head + ") {\n" + "\n".join(lines) + f"\n    ({results})\n}}\n"


def vela_seconds(model: Path, target: str, folder: Path) -> float:
    vela = shutil.which("vela") or str(Path(sys.executable).with_name("vela"))
    command = [vela, str(model), f"--accelerator-config={target}", f"--output-dir={folder}"]
    runs = []
    for _ in range(3):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        runs.append(time.perf_counter() - start)
    return min(runs)


def against(seconds: float, vela: float, target: float) -> str:
    verdict = "holds" if seconds <= vela * target else "MISSED"
    return f"{seconds * 1e3:.2f} ms, 1/{vela / seconds:.0f} of Vela ({verdict})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--avior", default="target/release/avior")
    parser.add_argument("--target", default="ethos-u55-128")
    parser.add_argument("--edits", type=int, default=300)
    parser.add_argument("--endurance", type=int, default=10_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        path, large = Path(name, "model.avior"), Path(name, "large.avior")
        Path(name, "avior.toml").write_text(f"target = {json.dumps(arguments.target)}\n")
        command = [arguments.avior, "import", "--flat", arguments.model, "-o", path]
        subprocess.run(command, check=True)
        path.write_text(with_any_image_size(path.read_text()))
        large.write_text(repeated(path.read_text(), 10))
        subprocess.run([arguments.avior, "check", large], check=True, capture_output=True)
        vela = vela_seconds(arguments.model, arguments.target, Path(name))
        print(f"Vela: {vela * 1e3:.0f} ms\n")
        print("| edit | to diagnostics | to fresh figures | both, at ten times the layers |")
        print("| --- | --- | --- | --- |")
        tenfold = measure(arguments.avior, large, arguments.edits // 3)
        for kind, (quick, full) in measure(arguments.avior, path, arguments.edits).items():
            growth = f"{tenfold[kind][0] / quick:.1f} and {tenfold[kind][1] / full:.1f} times"
            cells = against(quick, vela, DIAGNOSTICS_TARGET), against(full, vela, FIGURES_TARGET)
            print(f"| {kind.replace('_', ' ')} | {' | '.join(cells)} | {growth} |")
        samples = memory_over_edits(arguments.avior, path, arguments.endurance)
        print(f"\nResident MiB over {arguments.endurance} edits:", *(f"{s:.1f}" for s in samples))
        samples = memory_over_saves(arguments.avior, path, SAVES)
        print(f"Resident MiB over {SAVES} saves of the weights:", *(f"{s:.1f}" for s in samples))


if __name__ == "__main__":
    main()

"""The editors' tree-sitter grammar and the compiler's grammar accept the same texts."""

import random
import re
import subprocess
from pathlib import Path

from harness import shared

ROOT = Path(__file__).parents[2]
UNUSUAL = """// 模型
use "a\\"b.avior";
#[cpu] #[budget(sram: 1.5 KiB, flash: N * 2,)]
fn größe(model, weights: i8[], target,) {
    let (from, b,) = (w.layers.0.1."a/b".in[1e-3], -1_000 % 2 <= 3 && !true || false);
    let c = if a { [] } else if b { (1) } else { (1,) };
    for (i, j) in 0..n + 1 from (x, y) = (model, weights) { f(x, axis: -1).shape }
}
"""


def examples():
    pages = [page.read_text() for page in (ROOT / "docs").rglob("*.md")]
    blocks = [b for page in pages for b in re.findall(r"```avior[^\n]*\n(.*?)```", page, re.S)]
    files = [path.read_text() for path in (ROOT / "examples").glob("*/*.avior")]
    # A later version is well formed, but the compiler does not read on.
    blocks = [block for block in blocks if "version 2;" not in block]
    return [UNUSUAL, *sorted(blocks), *sorted(files)]


def without_a_token(text, generator):
    token = generator.choice(list(re.finditer(r"\w+|[^\s\w\"]", text)))
    return f"{text[: token.start()]} {text[token.end() :]}"


def test_both_grammars_agree(avior, tmp_path):
    generator = random.Random(1)
    texts = examples() + [avior.to_text(model).read_text() for model in shared.models("core")[:1]]
    texts += [without_a_token(text, generator) for text in texts * 2 + [UNUSUAL] * 60]
    paths = [tmp_path / f"example{index}.avior" for index in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)

    def printed(command, folder):
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        return result.stdout + result.stderr

    ours = printed([avior.program, "fmt", "--check", *paths], tmp_path)
    theirs = printed(["tree-sitter", "parse", "--quiet", *paths], ROOT / "grammar/tree-sitter")
    refused_by_us = {int(n) for n in re.findall(r"example(\d+)\.avior` has \d+ error", ours)}
    refused_by_them = {
        int(n) for n in re.findall(r"example(\d+)\.avior.*\((?:ERROR|MISSING)", theirs)
    }
    assert len(texts) // 4 < len(refused_by_us) < len(texts) * 3 // 4
    assert 0 not in refused_by_us
    assert [texts[index] for index in refused_by_us ^ refused_by_them] == []

# For a tag such as v0.2.0, drafts a GitHub release with wheels, programs and the VS Code extension.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --release --out dist
      - name: Compile and verify a model with the installed wheel
        run: |
          pip install dist/*.whl
          avior build examples/digits/models/digits.tflite --verify -o digits_npu.tflite
      - name: Pack the program for people without Python
        env:
          TARGET: ${{ matrix.target }}
        run: |
          mkdir package
          python -c 'import avior, shutil; shutil.copy(avior.program(), "package")'
          cp LICENSE-* package
          tar -czf "dist/avior-$TARGET.tar.gz" -C package .
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  # The extension holds no native code, so one package serves all three systems.
  editors:
    strategy:
      matrix:
        runner: [ubuntu-24.04, macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: |
          npm --prefix editors/vscode ci
          npm --prefix editors/vscode run package
          mkdir dist
          mv editors/vscode/avior.vsix dist
          tar -czf dist/avior-neovim.tar.gz -C editors --exclude test neovim
      - if: runner.os == 'Linux'
        uses: actions/upload-artifact@v4
        with:
          name: editors
          path: dist

  draft:
    if: github.ref_type == 'tag'
    needs: [wheel, editors]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --draft --repo "$GITHUB_REPOSITORY"

# shellcheck shell=bash
# Installs what the project needs and does not find. Sourced by ./dev, which sets `root`.
deps=${root:?}/.deps
older_cuda=$deps/cuda-12.9

say() { echo "dev: $*" >&2; }

# Debian's and Ubuntu's names. Elsewhere the user installs the like, and CMake names whatever is still missing.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    say "this is not Debian or Ubuntu, so I assume that you have the equivalents of: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  say "installing with apt-get: ${missing[*]}"
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

run_pip() {
  [[ -x $deps/python/bin/pip ]] || python3 -m venv "$deps/python"
  flock "$deps/python" "$deps/python/bin/pip" --quiet --disable-pip-version-check "$@" >&2
}

pip_install() { run_pip install "$@"; }

# is_at_least VERSION LEAST
is_at_least() { [[ -n $1 ]] && printf '%s\n' "$2" "$1" | sort --check=quiet --version-sort; }

install_cuda() {
  local toolkit=$deps/cuda/nvidia/cu13
  PATH=$toolkit/bin:$PATH:/usr/local/cuda/bin
  is_at_least "$(nvcc --version 2>/dev/null | sed -n 's/.*release \([0-9.]*\).*/\1/p')" 12.8 && return
  say "found no CUDA toolkit of version 12.8 or later: installing NVIDIA's 13.0 wheels into $deps/cuda (1 GB)"
  pip_install --upgrade --target "$deps/cuda" 'cuda-toolkit[nvcc,cudart,cccl,crt,nvvm,cublas,cusolver,cusparse,nvjitlink]==13.0.*'
  # The wheels leave out the names that nvcc and CMake look for.
  ln -sfn lib "$toolkit/lib64"
  ln -sf libcudart.so.13 "$toolkit/lib/libcudart.so"
  ln -sf libcublas.so.13 "$toolkit/lib/libcublas.so"
  ln -sf libcublasLt.so.13 "$toolkit/lib/libcublasLt.so"
  ln -sf libcusolver.so.12 "$toolkit/lib/libcusolver.so"
  ln -sf libcusparse.so.12 "$toolkit/lib/libcusparse.so"
  hash -r
}

cuda_folder() { dirname "$(dirname "$(readlink -f "$(command -v nvcc)")")"; }

# NVIDIA's wheels for CUDA 12 have no nvcc.
install_other_compilers() {
  install_packages clang-22
  [[ ! -x $older_cuda/bin/nvcc ]] || return 0
  say "installing nvcc 12.9 with micromamba into $older_cuda (400 MB)"
  micromamba create --quiet --yes --prefix "$older_cuda" --override-channels --channel conda-forge \
    cuda-version=12.9 cuda-nvcc-impl cuda-cudart-dev >&2
}

# Debian has no package of this header-only library. Its makers' source package on PyPI has the C++ headers.
install_matrix_reader() {
  local release=fast_matrix_market-1.7.6
  [[ ! -d $deps/fast_matrix_market/include ]] || return 0
  say "installing $release into $deps"
  run_pip download --no-deps --no-binary fast_matrix_market --dest "$deps" "${release/-/==}"
  tar -xzf "$deps/$release.tar.gz" -C "$deps" --strip-components 1 "$release/fast_matrix_market/include"
}

# For the programs on several GPUs.
install_nvshmem() {
  [[ ! -d $deps/nvshmem/nvidia/nvshmem/include && -z ${NVSHMEM_HOME:-} ]] || return 0
  say "installing NVSHMEM into $deps/nvshmem (80 MB)"
  pip_install --no-deps --target "$deps/nvshmem" "nvidia-nvshmem-cu$(nvcc --version | sed -n 's/.*release \([0-9]*\).*/\1/p')==3.4.5"
}

# The benchmark's peers use this CUB and libcu++, which are newer than the toolkit's.
install_newest_cccl() {
  [[ ! -d $deps/cccl ]] || return 0
  say "installing CCCL 3.5 into $deps/cccl"
  pip_install --no-deps --target "$deps/cccl" 'nvidia-cuda-cccl==13.3.5.*'
}

install_build_tools() {
  install_packages binutils cmake g++ git libbenchmark-dev libboost-context-dev libcli11-dev libedlib-dev libgtest-dev \
    libhts-dev liblz4-dev libstb-dev libtinyxml2-dev libzstd-dev ninja-build nlohmann-json3-dev python3 python3-venv zlib1g-dev
  [[ ! -x $deps/python/bin/cmake ]] || PATH=$deps/python/bin:$PATH
  if ! is_at_least "$(cmake --version 2>/dev/null | sed -n 's/^cmake version //p')" 3.25; then
    say "found no CMake of version 3.25 or later: installing one into $deps/python"
    pip_install cmake
    PATH=$deps/python/bin:$PATH
  fi
  install_cuda
  install_matrix_reader
  install_nvshmem
  install_newest_cccl
}

install_plotter() {
  "$deps/python/bin/pip" show --quiet matplotlib 2>/dev/null && return
  say "installing matplotlib into $deps/python"
  pip_install 'matplotlib>=3.6,<4'
}

install_docs_tools() {
  install_packages doxygen git python3-venv
  "$deps/python/bin/pip" show --quiet mkdocstrings-python 2>/dev/null && return
  say "installing MkDocs into $deps/python"
  pip_install 'mkdocs==1.6.*' 'mkdocs-material==9.*' 'mkdocstrings-python==2.*'
}

# Only for clang-tidy to read the example of an extension.
install_torch_headers() {
  [[ ! -d $deps/torch/include ]] || return 0
  say "installing PyTorch's headers into $deps/torch (a download of 530 MB)"
  run_pip download --no-deps --no-cache-dir --dest "$deps" 'torch==2.11.*'
  unzip -q "$deps"/torch-*.whl 'torch/include/*' -d "$deps"
  rm "$deps"/torch-*.whl
}

install_linters() {
  install_packages clang-22 clang-format-22 clang-tidy-22 python3-dev shellcheck unzip
  if [[ ! -x $deps/python/bin/ruff || ! -x $deps/python/bin/mypy ]]; then
    say "installing ruff, mypy and nanobind into $deps/python"
    pip_install 'ruff==0.14.*' 'mypy==1.18.*' 'nanobind>=2.10'
  fi
  install_torch_headers
  install_docs_tools
  install_plotter
  PATH=$deps/python/bin:$PATH
}

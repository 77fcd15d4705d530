# Stands in for torch's own CMake package. The default torch wheel ships one that demands a CUDA toolkit,
# although a CPU extension needs only the headers and two libraries.
set(_torch /opt/venv/lib/python3.11/site-packages/torch)

add_library(torch INTERFACE IMPORTED)
set_target_properties(torch PROPERTIES
  INTERFACE_INCLUDE_DIRECTORIES "${_torch}/include;${_torch}/include/torch/csrc/api/include"
  INTERFACE_LINK_LIBRARIES "${_torch}/lib/libtorch_cpu.so;${_torch}/lib/libc10.so"
  # The 2.6.0 wheel is built with the old C++ string ABI.
  INTERFACE_COMPILE_DEFINITIONS _GLIBCXX_USE_CXX11_ABI=0)
set(TORCH_LIBRARIES torch)

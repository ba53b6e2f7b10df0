# Finds CUDA. Sets TESSERA_HAVE_CUDA, and makes tessera_cuda_flags for targets with .cu files.
set(TESSERA_HAVE_CUDA OFF)
if(TESSERA_CUDA AND NOT TESSERA_SANITIZE)
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
      set(CMAKE_CUDA_ARCHITECTURES 75-virtual 90-real)
    endif()
    enable_language(CUDA)
    find_package(CUDAToolkit REQUIRED)
    set(TESSERA_HAVE_CUDA ON)
  endif()
endif()

# CMake 3.25 does not know C++20 for nvcc, so the flag is given by hand. A host call in device code
# (20011, 20014) is only a warning by default, and yields an empty kernel.
add_library(tessera_cuda_flags INTERFACE)
target_compile_options(tessera_cuda_flags INTERFACE
  "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20;--extended-lambda;--expt-relaxed-constexpr;--diag-error=20011,20014>")

# Finds CUDA. Sets TESSERA_HAVE_CUDA, and makes tessera_cuda_flags for targets with .cu files.
set(TESSERA_HAVE_CUDA OFF)
if(NOT TESSERA_CUDA)
  tessera_summary(CUDA "off: TESSERA_CUDA is OFF")
elseif(TESSERA_SANITIZE)
  tessera_summary(CUDA "off: it does not work under a sanitizer")
else()
  # NVIDIA's packages do not put nvcc on the PATH.
  find_program(TESSERA_NVCC nvcc HINTS ${CUDAToolkit_ROOT}/bin PATHS /usr/local/cuda/bin)
  mark_as_advanced(TESSERA_NVCC)
  if(TESSERA_NVCC AND NOT DEFINED ENV{CUDACXX})
    set(ENV{CUDACXX} ${TESSERA_NVCC})
  endif()
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
      set(CMAKE_CUDA_ARCHITECTURES 75-virtual 90-real)
    endif()
    execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE nvcc_says)
    string(REGEX MATCH "release ([0-9.]+)" nvcc_says "${nvcc_says}")
    set(nvcc_version "${CMAKE_MATCH_1}")
  endif()

  if(NOT CMAKE_CUDA_COMPILER)
    unset(CMAKE_CUDA_COMPILER CACHE) # So that the next configure looks again.
    tessera_summary(CUDA "off: no working nvcc was found (CUDACXX can name one)")
  elseif(nvcc_version VERSION_LESS 13)
    tessera_summary(CUDA "off: ${CMAKE_CUDA_COMPILER} is version ${nvcc_version}, not 13 or later")
    unset(CMAKE_CUDA_COMPILER CACHE)
  else()
    enable_language(CUDA)
    find_package(CUDAToolkit REQUIRED)
    if(TESSERA_APPS AND NOT (TARGET CUDA::cublas AND TARGET CUDA::cusolver))
      tessera_summary(CUDA "off: the apps need cuBLAS and cuSOLVER, which were not found")
    else()
      set(TESSERA_HAVE_CUDA ON)
      list(JOIN CMAKE_CUDA_ARCHITECTURES ", " architectures)
      tessera_summary(CUDA "on: version ${nvcc_version}, for ${architectures}")
    endif()
  endif()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/NvccCxx20.cmake)

# C++20 is asked for by its flag, which works with every version of CMake. A host call in device
# code (20011, 20014) is only a warning by default, and yields an empty kernel.
add_library(tessera_cuda_flags INTERFACE)
target_compile_options(tessera_cuda_flags INTERFACE
  "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20;--extended-lambda;--expt-relaxed-constexpr;--diag-error=20011,20014>"
  "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;-Xcompiler=-ffp-contract=off>")

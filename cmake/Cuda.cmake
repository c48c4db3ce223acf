# The CUDA kernels: a second library, loaded on demand, with the CUDA runtime linked in.

# pip hides a build's output unless it is given -v, so this also goes to the terminal, if there is one.
function(announce text)
  message(NOTICE "samebits: ${text}")
  if(SKBUILD)
    execute_process(COMMAND sh -c "printf '\\n  samebits: %s\\n' \"$0\" > /dev/tty" "${text}" ERROR_QUIET)
  endif()
endfunction()

if(SAMEBITS_CUDA STREQUAL "AUTO")
  include(CheckLanguage)
  check_language(CUDA)
  if(NOT CMAKE_CUDA_COMPILER)
    announce("building without CUDA, as no working nvcc was found")
    return()
  endif()
elseif(NOT SAMEBITS_CUDA)
  announce("building without CUDA, as SAMEBITS_CUDA is off")
  return()
endif()

# Machine code for Turing, Ampere, Ada and Hopper; the driver compiles the PTX for later GPUs.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
endif()
enable_language(CUDA)
announce("building with CUDA ${CMAKE_CUDA_COMPILER_VERSION} for ${CMAKE_CUDA_ARCHITECTURES}")

file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS src/*.cu)
add_library(samebits_cuda MODULE ${cuda_sources})
target_include_directories(samebits_cuda PRIVATE include src)
set_target_properties(samebits_cuda PROPERTIES
  CUDA_STANDARD 17 CUDA_RUNTIME_LIBRARY Static CUDA_VISIBILITY_PRESET hidden)
target_compile_options(samebits_cuda PRIVATE
  --fmad=false --ftz=false --prec-div=true --prec-sqrt=true -Xcompiler=-ffp-contract=off,-Wall
  $<$<BOOL:${SAMEBITS_WERROR}>:--Werror=all-warnings>)
target_link_options(samebits_cuda PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)
install(TARGETS samebits_cuda DESTINATION ${library_destination})

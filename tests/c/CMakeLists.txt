set(arguments_of_test_identity 48)
if(SAMEBITS_SANITIZE)
  # Instrumented kernels are several times slower, so the identity test takes fewer samples of each op.
  set(arguments_of_test_identity 12)
endif()

file(GLOB test_sources CONFIGURE_DEPENDS test_*.c)
foreach(source ${test_sources})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE sb_internal)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  add_test(NAME ${name} COMMAND ${name} ${arguments_of_${name}})
endforeach()
target_sources(test_doctor PRIVATE ${PROJECT_SOURCE_DIR}/src/cli/doctor.c)
target_sources(test_xla PRIVATE ${PROJECT_SOURCE_DIR}/src/bind/xla/call.c)
target_compile_definitions(test_reports PRIVATE SB_GOLDEN_FOLDER="${PROJECT_SOURCE_DIR}/tests/golden")
target_link_options(test_resources PRIVATE
  LINKER:--wrap=malloc,--wrap=calloc,--wrap=reallocarray,--wrap=strdup,--wrap=free,--wrap=write)

add_executable(bench_diff ${PROJECT_SOURCE_DIR}/bench/diff.c)
target_link_libraries(bench_diff PRIVATE sb_internal)
set_target_properties(bench_diff PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_executable(bare_gpu_calls bare_gpu_calls.c)
target_link_libraries(bare_gpu_calls PRIVATE sb_internal)
set_target_properties(bare_gpu_calls PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_subdirectory(../fuzz ${PROJECT_BINARY_DIR}/tests/fuzz)

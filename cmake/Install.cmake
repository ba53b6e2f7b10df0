# What other projects use: Tessera::tessera, Tessera::cuda and tessera.pc. Every path in them is
# relative, so that an installed tree can be moved. Modules and the command install themselves.
include(CMakePackageConfigHelpers)

target_compile_features(tessera_headers INTERFACE cxx_std_20)
# The stencil and pair helpers give the bits of the plain loop only if the compiler fuses no multiply
# and add in either. This project's own targets ask for that one by one.
set(unfused "$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>")
if(PROJECT_IS_TOP_LEVEL)
  set(unfused "$<INSTALL_INTERFACE:${unfused}>")
endif()
target_compile_options(tessera_headers INTERFACE "${unfused}")

add_library(tessera_for_cuda INTERFACE)
add_library(Tessera::cuda ALIAS tessera_for_cuda)
target_link_libraries(tessera_for_cuda INTERFACE tessera tessera_cuda_flags)

set_target_properties(tessera_headers PROPERTIES EXPORT_NAME headers)
set_target_properties(tessera_cuda_flags PROPERTIES EXPORT_NAME cuda_flags)
set_target_properties(tessera_for_cuda PROPERTIES EXPORT_NAME cuda)
set_target_properties(tessera PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Tessera)
install(TARGETS tessera tessera_headers tessera_cuda_flags tessera_for_cuda EXPORT Tessera)
install(DIRECTORY runtime/include/ TYPE INCLUDE)
set(manual_folder ${CMAKE_INSTALL_DATADIR}/doc/tessera)
install(FILES LICENSE DESTINATION ${manual_folder})
if(PROJECT_IS_TOP_LEVEL)
  install(FILES README.md CHANGELOG.md DESTINATION ${manual_folder})
  install(DIRECTORY docs DESTINATION ${manual_folder})
  install(DIRECTORY apps/examples DESTINATION ${manual_folder}/apps PATTERN CMakeLists.txt EXCLUDE)
endif()
install(EXPORT Tessera NAMESPACE Tessera:: FILE TesseraTargets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(package/TesseraConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/TesseraConfig.cmake cmake/NvccCxx20.cmake
  ${PROJECT_BINARY_DIR}/package/TesseraConfigVersion.cmake DESTINATION ${package_folder})

# The build folder is a package too, so that what `tessera new app` writes builds before installing.
set(built_package ${PROJECT_BINARY_DIR}/lib/cmake/Tessera)
file(MAKE_DIRECTORY ${built_package})
export(EXPORT Tessera NAMESPACE Tessera:: FILE ${built_package}/TesseraTargets.cmake)
foreach(file IN ITEMS cmake/TesseraConfig.cmake cmake/NvccCxx20.cmake
    ${PROJECT_BINARY_DIR}/package/TesseraConfigVersion.cmake)
  configure_file(${file} ${built_package}/ COPYONLY)
endforeach()

file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/tessera.pc.in package/tessera.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/tessera.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

nodeward_library(cli admin commands elim maintenance placement)
target_link_libraries(nodeward_cli PRIVATE nlohmann_json::nlohmann_json)

add_executable(nodeward main.cpp)
target_link_libraries(nodeward PRIVATE nodeward_cli)
install(TARGETS nodeward)

# LSF's names get a directory of their own, so that a real LSF is never shadowed.
set(lsf_bin ${CMAKE_INSTALL_LIBEXECDIR}/nodeward/lsf-bin)
file(RELATIVE_PATH installed_program ${CMAKE_INSTALL_FULL_LIBEXECDIR}/nodeward/lsf-bin ${CMAKE_INSTALL_FULL_BINDIR}/nodeward)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lsf-bin ${CMAKE_CURRENT_BINARY_DIR}/installed)
foreach(name badmin bhist bhosts bjobs bkill blaunch bmgroup bparams bpeek bqueues bresume brun bstop bsub
    lsadmin lshosts lsid lsinfo lsload)
  file(CREATE_LINK ../bin/nodeward ${PROJECT_BINARY_DIR}/lsf-bin/${name} SYMBOLIC)
  file(CREATE_LINK ${installed_program} ${CMAKE_CURRENT_BINARY_DIR}/installed/${name} SYMBOLIC)
endforeach()
install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/installed/ DESTINATION ${lsf_bin})
install(PROGRAMS ${PROJECT_SOURCE_DIR}/packaging/esub.nodeward DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/nodeward)
install(FILES ${PROJECT_SOURCE_DIR}/packaging/starter.sh DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/nodeward)

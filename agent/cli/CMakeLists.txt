nodeward_library(cli accounts setup doctor elim_check capture lsf_commands maintenance placement)

add_executable(nodeward main.cpp)
target_link_libraries(nodeward PRIVATE nodeward_cli)
nodeward_start_quickly(nodeward)

# LSF's names get a directory of their own, so that a real LSF is never shadowed. The second set is for installing.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lsf-bin ${PROJECT_BINARY_DIR}/packaging/lsf-bin)
foreach(name badmin bhist bhosts bjobs bkill blaunch bmgroup bparams bpeek bqueues bresume brun bstop bsub
    lsadmin lsclusters lshosts lsid lsinfo lsload)
  file(CREATE_LINK ../bin/nodeward ${PROJECT_BINARY_DIR}/lsf-bin/${name} SYMBOLIC)
  file(CREATE_LINK ../../../bin/nodeward ${PROJECT_BINARY_DIR}/packaging/lsf-bin/${name} SYMBOLIC)
endforeach()

# What is installed where. Each component is a package, and neither the Debian rules nor the RPM spec lists a file.
#
# The programs find each other by relative paths, so bin/ and libexec/nodeward/ cannot be moved apart.
set(helpers libexec/nodeward)
set(NODEWARD_UNIT_DIR lib/systemd/system CACHE STRING "Where systemd's system units go")

# The prefix may be chosen as late as `cmake --install --prefix`, so whatever depends on it is done then.
foreach(component nodeward-elim nodeward-bind nodeward-cli nodeward)
  install(SCRIPT at_install.cmake COMPONENT ${component})
  install(FILES NOTICE DESTINATION share/doc/${component} COMPONENT ${component})
endforeach()

# A text file whose paths below /usr/local are to name the real prefix.
function(install_relocated component file directory)
  get_filename_component(name ${file} NAME)
  install(FILES ${file} DESTINATION ${directory} COMPONENT ${component})
  install(CODE "relocate(\"${directory}/${name}\")" COMPONENT ${component})
endfunction()

# A file that the site edits, by its path below /etc.
function(install_setting component file path)
  install(CODE "install_unless_present(\"${CMAKE_CURRENT_SOURCE_DIR}/${file}\" ${path})" COMPONENT ${component})
endfunction()

function(install_link component target path)
  get_filename_component(name ${path} NAME)
  get_filename_component(directory ${path} DIRECTORY)
  file(CREATE_LINK ${target} ${CMAKE_CURRENT_BINARY_DIR}/${name} SYMBOLIC)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name} DESTINATION ${directory} COMPONENT ${component})
endfunction()

function(install_program component program directory)
  install(TARGETS ${program} DESTINATION ${directory} COMPONENT ${component})
  install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME ${program}
    COMPONENT ${component})
endfunction()

find_program(SCDOC scdoc)
if(NOT SCDOC)
  message(WARNING "There is no scdoc, so the man pages will not be built or installed.")
endif()

function(install_man_pages component)
  if(NOT SCDOC)
    return()
  endif()
  foreach(page IN LISTS ARGN)
    set(source ${PROJECT_SOURCE_DIR}/docs/man/${page}.scd)
    add_custom_command(OUTPUT ${page} COMMAND ${SCDOC} <${source} >${page} DEPENDS ${source})
    string(REGEX MATCH ".$" section ${page})
    install_relocated(${component} ${CMAKE_CURRENT_BINARY_DIR}/${page} share/man/man${section})
  endforeach()
  add_custom_target(${component}-man-pages ALL DEPENDS ${ARGN})
endfunction()

set(units ${PROJECT_SOURCE_DIR}/systemd)

install_program(nodeward-elim elim.disk ${helpers})
install_link(nodeward-elim ../${helpers}/elim.disk bin/elim.disk)
install_setting(nodeward-elim nodeward.conf nodeward/nodeward.conf)
install_man_pages(nodeward-elim elim.disk.8 nodeward.conf.5 nodeward.7)

install_program(nodeward-bind nodeward-bind bin)
install(TARGETS nodeward-topology DESTINATION ${helpers} COMPONENT nodeward-bind)
install_relocated(nodeward-bind starter.sh ${helpers})
install(FILES ${units}/nodeward.tmpfiles DESTINATION lib/tmpfiles.d RENAME nodeward.conf COMPONENT nodeward-bind)
install_man_pages(nodeward-bind nodeward-bind.1)

install_program(nodeward-cli nodeward bin)
install(PROGRAMS esub.nodeward DESTINATION ${helpers} COMPONENT nodeward-cli)
install(PROGRAMS slurm-update.sh DESTINATION ${helpers} RENAME slurm-update COMPONENT nodeward-cli)
install(PROGRAMS why-hook.sh DESTINATION ${helpers} RENAME why-hook COMPONENT nodeward-cli)
install_relocated(nodeward-cli ${units}/nodeward-maintain.service ${NODEWARD_UNIT_DIR})
# The unit does nothing unless a rollout is under way, so it is shipped enabled.
install_link(nodeward-cli ../nodeward-maintain.service
  ${NODEWARD_UNIT_DIR}/multi-user.target.wants/nodeward-maintain.service)
install_setting(nodeward-cli nodeward.default default/nodeward)
install_man_pages(nodeward-cli nodeward.1)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md DESTINATION share/doc/nodeward
  COMPONENT nodeward-cli)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/nodeward COMPONENT nodeward-cli
  PATTERN man EXCLUDE)

install_program(nodeward nodewardd bin)
install(TARGETS nodeward-shepherd DESTINATION ${helpers} COMPONENT nodeward)
install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/lsf-bin DESTINATION ${helpers} COMPONENT nodeward)
install_relocated(nodeward ${units}/nodewardd.service ${NODEWARD_UNIT_DIR})
install(FILES ${units}/nodewardd.socket DESTINATION ${NODEWARD_UNIT_DIR} COMPONENT nodeward)
install_relocated(nodeward ${units}/user/nodewardd.service lib/systemd/user)
install_man_pages(nodeward nodewardd.8)

# Read by `cmake --install`, when the prefix is known at last.

# CMake has cut a prefix of / down to nothing, and left a relative one as it was given.
set(prefix "${CMAKE_INSTALL_PREFIX}")
if(prefix)
  get_filename_component(prefix "${prefix}" ABSOLUTE)
endif()

# Rewrites a file that has just been installed. Its source is written for the default prefix.
function(relocate path)
  if(NOT IS_ABSOLUTE "${path}")
    set(path "${prefix}/${path}")
  endif()
  file(READ "$ENV{DESTDIR}${path}" text)
  string(REPLACE "/usr/local/" "${prefix}/" text "${text}")
  file(WRITE "$ENV{DESTDIR}${path}" "${text}")
endfunction()

# The programs read /etc whatever their prefix, but only an installation into /usr may write there. Any other gets
# the file as an example. This is a macro so that the file reaches the install manifest.
macro(install_unless_present source path)
  set(setting "${prefix}/share/doc/nodeward/etc/${path}")
  if(prefix STREQUAL "/usr")
    set(setting "/etc/${path}")
  endif()
  if(prefix STREQUAL "/usr" AND (EXISTS "$ENV{DESTDIR}${setting}" OR IS_SYMLINK "$ENV{DESTDIR}${setting}"))
    message(STATUS "Keeping: $ENV{DESTDIR}${setting}")
  else()
    get_filename_component(setting_directory "${setting}" DIRECTORY)
    get_filename_component(setting_name "${setting}" NAME)
    file(INSTALL DESTINATION "${setting_directory}" TYPE FILE RENAME "${setting_name}" FILES "${source}")
  endif()
endmacro()

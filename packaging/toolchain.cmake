# Builds with the compiler and libraries in $NODEWARD_TOOLCHAIN, which toolchain.sh has fetched.
set(toolchain $ENV{NODEWARD_TOOLCHAIN})
set(CMAKE_SYSTEM_PROCESSOR x86_64)
if(toolchain MATCHES "/aarch64$")
  set(CMAKE_SYSTEM_PROCESSOR aarch64)
endif()
set(CMAKE_CXX_COMPILER ${toolchain}/compiler/bin/${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu-g++)
set(CMAKE_SYSTEM_NAME Linux)

# Nothing of this machine's may be found.
set(CMAKE_FIND_ROOT_PATH ${toolchain}/libraries)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(ENV{PKG_CONFIG_LIBDIR} ${toolchain}/libraries/lib/pkgconfig)
set(CMAKE_SKIP_RPATH ON)
set(NODEWARD_PORTABLE ON CACHE BOOL "")

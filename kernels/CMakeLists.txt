file(GLOB host_sources CONFIGURE_DEPENDS */*.c)
add_library(topo STATIC ${host_sources})
target_include_directories(topo PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_include_directories(topo PRIVATE .)
target_link_libraries(topo PUBLIC OpenMP::OpenMP_C Threads::Threads m ${CMAKE_DL_LIBS})

if(TOPOD_WITH_CUDA)
  file(GLOB cuda_sources CONFIGURE_DEPENDS */*.cu)
  target_sources(topo PRIVATE ${cuda_sources})
  target_compile_definitions(topo PUBLIC TOPO_WITH_CUDA=1)
endif()

# A folder that needs flags or libraries of its own says so there.
file(GLOB extras CONFIGURE_DEPENDS */options.cmake)
foreach(extra ${extras})
  include(${extra})
endforeach()

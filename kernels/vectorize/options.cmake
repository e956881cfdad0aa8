# A fused multiply-add would move the grid's points off NumPy's, and a bar that ends on one would count differently.
set_property(SOURCE ${CMAKE_CURRENT_LIST_DIR}/vectorize_cuda.cu PROPERTY COMPILE_OPTIONS
                                                                         $<$<COMPILE_LANGUAGE:CUDA>:--fmad=false>)

# Square roots and selections vectorise only when they need not set errno or raise exceptions.
set_source_files_properties(emd/passes_cpu.c emd/poisson_cpu.c PROPERTIES
  COMPILE_OPTIONS "-fno-math-errno;-fno-trapping-math;-Wno-psabi")

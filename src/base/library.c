#include "base/library.h"

#include <string.h>

#include "base/text.h"

/* `prefixes` has a space after each. */
static bool starts_with_any(const char *text, const char *prefixes)
{
    for (size_t length; (length = strcspn(prefixes, " ")); prefixes += length + 1) {
        if (strncmp(text, prefixes, length) == 0)
            return true;
    }
    return false;
}

bool library_is_c(const char *path)
{
    return starts_with_any(text_basename(path),
                           "libc.so libc-2. libpthread librt. librt- ld-linux ld-2. [vdso] ");
}

bool library_is_gpu_driver(const char *path)
{
    return starts_with_any(text_basename(path),
                           "libcuda.so libnvidia-opencl libamdhip64 libhsa-runtime libamdocl "
                           "libze_intel_gpu libigdrcl libpocl ");
}

bool library_is_mpi(const char *path)
{
    return starts_with_any(text_basename(path),
                           "libmpi libopen-pal libopen-rte libpmi mca_ libuc libfabric ");
}

bool library_is_openmp(const char *path)
{
    return starts_with_any(text_basename(path), "libgomp libomp. libiomp libnvomp ");
}

bool library_is_probe(const char *path)
{
    return starts_with_any(text_basename(path), "libgpuwhy- ");
}

bool library_is_runtime(const char *path)
{
    return library_is_c(path) || library_is_gpu_driver(path) || library_is_mpi(path) ||
           library_is_openmp(path) || library_is_probe(path) ||
           starts_with_any(path, "/usr/lib/ /usr/lib64/ /usr/libexec/ /usr/bin/ /usr/sbin/ /lib/ "
                                 "/lib64/ /bin/ /sbin/ ") ||
           starts_with_any(
               text_basename(path),
               "libm.so libm-2. libmvec libstdc++ libc++ libgcc_s libgfortran libquadmath "
               "libifcore libimf libsvml libirc libnv libacc libasan libtsan "
               "python2 python3 libpython libjvm libhwloc "
               "mpiexec mpirun orterun orted prte hydra_pmi_proxy "
               "libOpenCL libcudart libcupti libcublas libcudnn libcufft libcurand libcusolver "
               "libcusparse libnccl librccl libroc libhipblas libMIOpen "
               "libblas liblapack libopenblas libmkl_ libfftw libhdf5 libnetcdf libtorch libc10 ");
}

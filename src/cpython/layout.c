#include "cpython/layout.h"

#include <stdio.h>
#include <string.h>

enum { OLDEST = 9, FIRST_WITH_TABLE = 13, NEWEST = 14, FINAL_RELEASE = 0xf, OFFSET_MAX = 1 << 20 };

/* From 3.13, _PyRuntime begins with a table of the offsets, and a row says where each is in it. */
/* clang-format off */
static const struct python_layout layouts[NEWEST - OLDEST + 1] = {
    /*  runtime, interpreter  thread             frame                code                     str */
    {9,  32,     0,  8,       8,   176, 24,  0,  24,  32,  104, 116,  104, 112, 40,  120, 0,   48},
    {10, 32,     0,  8,       8,   176, 24,  0,  24,  32,  96,  108,  104, 112, 40,  120, 0,   48},
    {11, 40,     0,  16,      8,   152, 56,  8,  48,  32,  56,  69,   112, 120, 72,  136, 184, 48},
    {12, 40,     0,  72,      8,   144, 56,  0,  8,   0,   56,  70,   112, 120, 68,  136, 192, 40},
    {13, 40,     64, 72,      168, 200, 184, 0,  232, 240, 248, 264,  280, 288, 312, 304, 344, 560},
    {14, 40,     64, 72,      192, 224, 208, 0,  256, 264, 272, 288,  320, 328, 352, 344, 384, 640},
};
/* clang-format on */

struct table_header {
    char cookie[8];
    uint64_t version, is_free_threaded;
};

static enum python_support read_table(struct python_process *process,
                                      struct python_interpreter *python)
{
    uint32_t words[sizeof python->layout / sizeof(uint32_t)];
    struct table_header header;

    if (!process->read(process, python->runtime, &header, sizeof header) ||
        memcmp(header.cookie, "xdebugpy", sizeof header.cookie) != 0)
        return PYTHON_ABSENT; /* The loader has yet to map the library's data. */
    if (header.is_free_threaded) {
        snprintf(python->name, sizeof python->name, "free-threaded Python 3.%d",
                 python->layout.minor);
        return PYTHON_UNKNOWN;
    }
    memcpy(words, &python->layout, sizeof words);
    for (size_t i = 1; i < sizeof words / sizeof *words; i++) {
        uint64_t offset = 0;
        if (words[i] && (!process->read(process, python->runtime + words[i], &offset, 8) ||
                         offset > OFFSET_MAX))
            return PYTHON_UNKNOWN;
        words[i] = (uint32_t)offset;
    }
    memcpy(&python->layout, words, sizeof words);
    return PYTHON_KNOWN;
}

/* As PY_VERSION_HEX, or 0. Before 3.11, only the functions that a version added tell it. */
static uint64_t find_version(struct python_process *process)
{
    uintptr_t stated = process->find(process, "Py_Version");
    uint64_t version = 0;

    if (stated)
        return process->read(process, stated, &version, sizeof version) ? version : 0;
    uint64_t minor = process->find(process, "Py_NewRef")         ? 10
                     : process->find(process, "PyFrame_GetCode") ? 9
                                                                 : 0;
    return minor ? 3 << 24 | minor << 16 | FINAL_RELEASE << 4 : 0;
}

enum python_support python_identify(struct python_process *process,
                                    struct python_interpreter *found)
{
    if (process->find(process, "PyPy_IsInitialized")) {
        *found = (struct python_interpreter){.name = "PyPy"};
        return PYTHON_UNKNOWN;
    }
    if (!process->find(process, "Py_IsInitialized"))
        return PYTHON_ABSENT;

    uint64_t version = find_version(process);
    int minor = (int)(version >> 16 & 0xff);
    bool is_release = (version >> 4 & 0xf) == FINAL_RELEASE;
    /* Before 3.13, only a build with Py_TRACE_REFS has this, and its objects have longer headers.
     */
    bool traces_references = minor < 13 && process->find(process, "_Py_ForgetReference");
    *found = (struct python_interpreter){.runtime = process->find(process, "_PyRuntime"),
                                         .code_type = process->find(process, "PyCode_Type"),
                                         .str_type = process->find(process, "PyUnicode_Type"),
                                         .name = "a Python older than 3.9"};
    if (version)
        snprintf(found->name, sizeof found->name, "%sPython %d.%d",
                 traces_references ? "a debug build of "
                 : is_release      ? ""
                                   : "a preview of ",
                 (int)(version >> 24 & 0xff), minor);
    if (version >> 24 != 3 || minor < OLDEST || minor > NEWEST || !is_release ||
        traces_references || !found->runtime || !found->code_type || !found->str_type)
        return PYTHON_UNKNOWN;
    found->layout = layouts[minor - OLDEST];
    return minor < FIRST_WITH_TABLE ? PYTHON_KNOWN : read_table(process, found);
}

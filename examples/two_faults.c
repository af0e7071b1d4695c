/* two-faults [--mended | --mended-twice]: flies over a height map, and takes each frame's CRC-32.
 *
 * The first fault: each step uploads the whole map, which never changes.
 * The first mend: it is uploaded once. That saves less than the uploads took, because the second
 * fault was hiding behind them.
 * The second fault: the host works out the CRC one bit at a time.
 * The second mend: zlib works it out. */
#include <zlib.h>

#include "example.h"

/* Both faults show only if an upload takes longer than the slow CRC, and that CRC longer than the
 * kernel. On PoCL, these sizes keep the three well apart, even on a CPU that divides slowly. */
enum { STEPS = 100, MAP_SIDE = 8192, WIDTH = 640, PIXELS = WIDTH * 480, LAST = (STEPS - 1) % 2 };

static const char *source =
    "kernel void shade(int step, int width, int map_side, global const uchar *map,\n"
    "                  global uchar *frame)\n"
    "{\n"
    "    int pixel = get_global_id(0);\n"
    "    global const uchar *at = map + (pixel / width + 64 * step) * map_side + pixel % width;\n"
    "    int east = at[1] - at[0], south = at[map_side] - at[0];\n"
    "    frame[pixel] = 128 + 8 * clamp(east + south, -15, 15);\n"
    "}\n";

static cl_uchar heights[MAP_SIDE][MAP_SIDE];

static void make_map(void)
{
    for (int y = 0; y < MAP_SIDE; y++) {
        for (int x = 0; x < MAP_SIDE; x++)
            heights[y][x] = (cl_uchar)((x * x + y * y) >> 12);
    }
}

static uLong crc32_by_bits(uLong crc, const Bytef *bytes, uInt count)
{
    crc ^= 0xffffffff;
    for (uInt i = 0; i < count; i++) {
        crc ^= bytes[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (0xedb88320 & -(crc & 1));
    }
    return crc ^ 0xffffffff;
}

/* Returns the checksum of the film so far. */
static uLong checksum_frame(uLong checksum, const Bytef *frame, bool with_zlib)
{
    nvtxRangePushA("checksum");
    checksum = (with_zlib ? crc32 : crc32_by_bits)(checksum, frame, PIXELS);
    nvtxRangePop();
    return checksum;
}

int main(int argc, char **argv)
{
    static Bytef frames[2][PIXELS];
    int mends = example_mends(argc, argv, 2);
    bool upload_once = mends >= 1, with_zlib = mends >= 2;
    struct device device = device_open(source);
    cl_mem map = device_buffer(&device, sizeof heights), frame = device_buffer(&device, PIXELS);
    cl_event copied[2] = {NULL, NULL};
    cl_int width = WIDTH, map_side = MAP_SIDE;
    uLong checksum = 0;

    DEVICE_ARGUMENT(&device, 1, width);
    DEVICE_ARGUMENT(&device, 2, map_side);
    DEVICE_ARGUMENT(&device, 3, map);
    DEVICE_ARGUMENT(&device, 4, frame);
    make_map();

    example_start_clock();
    for (cl_int step = 0; step < STEPS; step++) {
        int current = step % 2, previous = 1 - current;

        nvtxRangePushA("step");
        if (step == 0 || !upload_once)
            CHECK(clEnqueueWriteBuffer(device.queue, map, CL_FALSE, 0, sizeof heights, heights, 0,
                                       NULL, NULL));
        DEVICE_ARGUMENT(&device, 0, step);
        device_launch(&device, PIXELS);
        CHECK(clEnqueueReadBuffer(device.queue, frame, CL_FALSE, 0, PIXELS, frames[current], 0,
                                  NULL, &copied[current]));
        device_await(&copied[previous]);
        if (step > 0)
            checksum = checksum_frame(checksum, frames[previous], with_zlib);
        nvtxRangePop();
    }
    device_await(&copied[LAST]);
    checksum = checksum_frame(checksum, frames[LAST], with_zlib);
    example_report(STEPS, (uint32_t)checksum);
    return 0;
}

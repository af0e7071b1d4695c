#include "import/logs/smi_fields.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "base/text.h"
#include "import/logs/number.h"

enum role {
    GAUGE,
    PSTATE,
    REASONS,
    REASON,
    TIME,
    INDEX,
    NAME,
    UUID,
    PCI,
    BUS,
    SERIAL,
    VBIOS,
    DRIVER,
    HOST
};

struct smi_field {
    const char *name;
    const char *alias;
    enum role role;
    enum metric metric;
    const char *unit;
    int priority;
    int64_t bit; /* of a single throttle reason */
};

/* clang-format off */
static const struct smi_field all_fields[] = {
    {"timestamp",      "time",         TIME,   .metric = METRIC_NONE},
    {"index",          NULL,           INDEX,  .metric = METRIC_NONE},
    {"name",           "gpu_name",     NAME,   .metric = METRIC_NONE},
    {"uuid",           "gpu_uuid",     UUID,   .metric = METRIC_NONE},
    {"pci.bus_id",     "gpu_bus_id",   PCI,    .metric = METRIC_NONE},
    {"pci.bus",        NULL,           BUS,    .metric = METRIC_NONE},
    {"serial",         "gpu_serial",   SERIAL, .metric = METRIC_NONE},
    {"vbios_version",  NULL,           VBIOS,  .metric = METRIC_NONE},
    {"driver_version", NULL,           DRIVER, .metric = METRIC_NONE},
    {"hostname",       "host",         HOST,   .metric = METRIC_NONE},

    {"utilization.gpu",          NULL,         GAUGE,  METRIC_UTIL,           .unit = "%"},
    {"utilization.memory",       NULL,         GAUGE,  METRIC_MEM_UTIL,       .unit = "%"},
    {"memory.used",              NULL,         GAUGE,  METRIC_MEM_USED,       .unit = "MiB"},
    {"memory.total",             NULL,         GAUGE,  METRIC_MEM_TOTAL,      .unit = "MiB"},
    {"power.draw.average",       NULL,         GAUGE,  METRIC_POWER,          .unit = "W"},
    {"power.draw",               NULL,         GAUGE,  METRIC_POWER,          .unit = "W", .priority = 1},
    {"power.draw.instant",       NULL,         GAUGE,  METRIC_POWER,          .unit = "W", .priority = 2},
    {"power.limit",              NULL,         GAUGE,  METRIC_POWER_LIMIT,    .unit = "W"},
    {"enforced.power.limit",     NULL,         GAUGE,  METRIC_POWER_LIMIT,    .unit = "W", .priority = 1},
    {"temperature.gpu",          NULL,         GAUGE,  METRIC_TEMP,           .unit = "C"},
    {"temperature.memory",       NULL,         GAUGE,  METRIC_MEM_TEMP,       .unit = "C"},
    {"fan.speed",                NULL,         GAUGE,  METRIC_FAN,            .unit = "%"},
    {"clocks.current.graphics",  "clocks.gr",  GAUGE,  METRIC_SM_CLOCK,       .unit = "MHz"},
    {"clocks.current.sm",        "clocks.sm",  GAUGE,  METRIC_SM_CLOCK,       .unit = "MHz", .priority = 1},
    {"clocks.max.graphics",      "clocks.max.gr", GAUGE, METRIC_SM_CLOCK_MAX, .unit = "MHz"},
    {"clocks.max.sm",            NULL,         GAUGE,  METRIC_SM_CLOCK_MAX,   .unit = "MHz", .priority = 1},
    {"clocks.current.memory",    "clocks.mem", GAUGE,  METRIC_MEM_CLOCK,      .unit = "MHz"},
    {"pstate",                   NULL,         PSTATE, METRIC_PSTATE,         .unit = ""},
    {"pcie.link.gen.current",    "pcie.link.gen.gpucurrent", GAUGE, METRIC_PCIE_GEN, .unit = ""},
    {"pcie.link.gen.max",        NULL,         GAUGE,  METRIC_PCIE_GEN_MAX,   .unit = ""},
    {"pcie.link.width.current",  NULL,         GAUGE,  METRIC_PCIE_WIDTH,     .unit = ""},
    {"pcie.link.width.max",      NULL,         GAUGE,  METRIC_PCIE_WIDTH_MAX, .unit = ""},
    {"ecc.errors.corrected.volatile.total",   NULL, GAUGE, METRIC_ECC_CORRECTED,   .unit = ""},
    {"ecc.errors.uncorrected.volatile.total", NULL, GAUGE, METRIC_ECC_UNCORRECTED, .unit = ""},

#define REASON_NAMES(name) "clocks_event_reasons." name, "clocks_throttle_reasons." name
    {REASON_NAMES("active"),                  REASONS, METRIC_THROTTLE, .priority = 1},
    {REASON_NAMES("sw_power_cap"),            REASON,  METRIC_THROTTLE, .bit = THROTTLE_POWER_CAP},
    {REASON_NAMES("hw_slowdown"),             REASON,  METRIC_THROTTLE, .bit = THROTTLE_HARDWARE},
    {REASON_NAMES("sw_thermal_slowdown"),     REASON,  METRIC_THROTTLE, .bit = THROTTLE_SOFTWARE_THERMAL},
    {REASON_NAMES("hw_thermal_slowdown"),     REASON,  METRIC_THROTTLE, .bit = THROTTLE_HARDWARE_THERMAL},
    {REASON_NAMES("hw_power_brake_slowdown"), REASON,  METRIC_THROTTLE, .bit = THROTTLE_POWER_BRAKE},
};
/* clang-format on */

static bool is_called(const char *name, const char *heading, size_t length)
{
    return name && strlen(name) == length && strncasecmp(name, heading, length) == 0;
}

const struct smi_field *smi_field_named(const char *heading)
{
    size_t length = strcspn(heading, " [(");
    const char *rest = heading + length + strspn(heading + length, " ");

    for (size_t i = 0; (!*rest || *rest == '[' || *rest == '(') && i < LENGTH(all_fields); i++) {
        if (is_called(all_fields[i].name, heading, length) ||
            is_called(all_fields[i].alias, heading, length))
            return &all_fields[i];
    }
    return NULL;
}

const char *smi_field_name(const struct smi_field *field)
{
    return field->name;
}

bool smi_field_is_metric(const struct smi_field *field)
{
    return field->metric != METRIC_NONE;
}

bool smi_field_is_time(const struct smi_field *field)
{
    return field->role == TIME;
}

int smi_field_priority(const struct smi_field *field)
{
    return field->priority;
}

struct smi_column smi_column_new(const struct smi_field *field)
{
    return (struct smi_column){field, field && field->unit ? unit_named(field->unit, NULL) : NULL,
                               false};
}

bool smi_column_set_unit(struct smi_column *column, const char *unit)
{
    const struct smi_field *field = column->field;

    if (field && field->role == TIME)
        column->utc = strcasecmp(unit, "UTC") == 0 || strcasecmp(unit, "GMT") == 0;
    if (!field || !field->unit || !*field->unit || cell_is_unknown(unit))
        return true;
    column->unit = unit_named(unit, metric_table[field->metric].unit);
    return column->unit != NULL;
}

static bool read_index(const char *cell, int *index)
{
    int64_t number;

    if (!cell_read_integer(cell, NULL, &number) || number < 0 || number > INT_MAX)
        return false;
    *index = (int)number;
    return true;
}

static bool read_reasons(const struct smi_field *field, const char *cell, struct reading *out)
{
    int64_t earlier = MAX(reading_get(out, METRIC_THROTTLE), 0);
    char *end;

    if (field->role == REASON) {
        bool active = strcasecmp(cell, "Active") == 0;
        reading_set(out, METRIC_THROTTLE, earlier | (active ? field->bit : 0));
        return active || strcasecmp(cell, "Not Active") == 0;
    }
    int64_t bits = (int64_t)(strtoull(cell, &end, 16) & INT64_MAX);
    if (!*end)
        reading_set(out, METRIC_THROTTLE, bits);
    return !*end;
}

bool smi_column_read(const struct smi_column *column, const char *cell, struct notation *notation,
                     struct row *row)
{
    const struct smi_field *field = column->field;

    if (cell_is_unknown(cell))
        return field->role != TIME;

    switch (field->role) {
    case GAUGE:
        return cell_read(cell, field->metric, column->unit, notation, &row->reading);
    case PSTATE:
        return cell_read(cell + (toupper(*cell) == 'P'), field->metric, NULL, NULL, &row->reading);
    case REASONS:
    case REASON:
        return read_reasons(field, cell, &row->reading);
    case TIME:
        if (timestamp_parse(cell, &row->timestamp) < TIMESTAMP_TIME)
            return false;
        row->timestamp.local &= !column->utc;
        break;
    case INDEX:
        return read_index(cell, &row->gpu.index);
    case PCI:
        return device_set_pci(&row->gpu, cell);
    case BUS:
        TEXT_COPY(row->bus, cell);
        break;
    case NAME:
        TEXT_COPY(row->gpu.name, cell);
        break;
    case UUID:
        TEXT_COPY(row->gpu.uuid, cell);
        break;
    case SERIAL:
        if (cell[strspn(cell, "0")] != '\0')
            TEXT_COPY(row->gpu.serial, cell);
        break;
    case VBIOS:
        TEXT_COPY(row->gpu.vbios, cell);
        break;
    case DRIVER:
        TEXT_COPY(row->gpu.driver, cell);
        break;
    case HOST:
        TEXT_COPY(row->gpu.host, cell);
        break;
    }
    return true;
}

/* The metric table's unit for what the cell's number measures; empty if it states none, and NULL
 * if the cell is no number. */
static const char *unit_of(const char *cell)
{
    struct number number;

    if (!number_scan(cell, &number))
        return NULL;
    const char *stated = number.end + strspn(number.end, " ");
    const struct unit *unit = unit_named(stated, NULL);
    if (!*stated)
        return "";
    /* Seconds, hours and the like are how other programs report progress. */
    return unit && !text_equal(unit->base, "s") ? unit->base : NULL;
}

static const char *guess_by_shape(const char *cell)
{
    static const char *const brands[] = {"NVIDIA", "Tesla", "GeForce", "Quadro", "TITAN",
                                         "GRID",   "A100",  "A40",     "RTX"};
    struct timestamp timestamp;
    struct device device;

    if (text_after(cell, "GPU-"))
        return "uuid";
    if (device_set_pci(&device, cell))
        return "pci.bus_id";
    if (timestamp_parse(cell, &timestamp) >= TIMESTAMP_TIME &&
        (strchr(cell, ':') || strchr(cell, '.')))
        return "timestamp";
    if (*cell == 'P' && isdigit((unsigned char)cell[1]) && strlen(cell) <= 3)
        return "pstate";
    for (size_t i = 0; i < LENGTH(brands); i++) {
        if (strncasecmp(cell, brands[i], strlen(brands[i])) == 0)
            return "name";
    }
    return NULL;
}

/* A unit that only one column has is taken to mean what nearly everyone logs in it. */
static const char *guess_by_unit(const struct cells *cells, const char *unit)
{
    size_t alike = 0;

    FOR_EACH(cell, cells->list)
        alike += unit_of(*cell) && text_equal(unit_of(*cell), unit);
    if (alike > 1)
        return NULL;
    return text_equal(unit, "W")   ? "power.draw"
           : text_equal(unit, "%") ? "utilization.gpu"
           : text_equal(unit, "B") ? "memory.used"
                                   : NULL;
}

bool smi_fields_guess(const struct cells *cells, struct smi_column *columns, struct buffer *doubts)
{
    size_t with_unit = 0, bare = 0, shaped = 0, strange = 0;
    bool indexed = false;

    FOR_EACH(cell, cells->list)
        with_unit += unit_of(*cell) && *unit_of(*cell);
    for (size_t i = 0; i < cells->list.count; i++) {
        const char *cell = cells->list.at[i], *name = guess_by_shape(cell);
        const char *unit = name ? NULL : unit_of(cell);
        shaped += name != NULL;
        bare += unit && !*unit;
        strange += !name && !unit && !cell_is_unknown(cell);
        if (unit && *unit)
            name = guess_by_unit(cells, unit);

        /* Among numbers that show their units, a bare 0 near the front is no temperature. */
        if (with_unit && !indexed && i < 3 && text_equal(cell, "0")) {
            name = "index";
            indexed = true;
        }
        columns[i] = smi_column_new(name ? smi_field_named(name) : NULL);
        const char *stated = cell + strspn(cell, "0123456789+-., ");
        if (!name && (unit || (isdigit((unsigned char)*cell) && strchr(cell, ' '))))
            buffer_printf(doubts, "%s%zu (%.12s)", doubts->size ? ", " : "", i + 1,
                          *stated ? stated : "no unit");
    }
    return (with_unit || (shaped && bare)) && 2 * strange < with_unit + bare + shaped;
}

/* The fields of `nvidia-smi --query-gpu` that gpuwhy has a use for. */
#pragma once

#include "import/logs/cells.h"
#include "import/logs/row.h"

struct smi_field;

struct smi_column {
    const struct smi_field *field; /* NULL for a column that is of no use */
    const struct unit *unit;       /* of the numbers that state none */
    bool utc;                      /* its heading says that its times are */
};

/* By a header's cell, such as "power.draw [W]", or by a name that a query accepts; or NULL. */
const struct smi_field *smi_field_named(const char *heading);

/* In the unit that nvidia-smi uses for the field. */
struct smi_column smi_column_new(const struct smi_field *field);

/* Fails if the field is a reading that cannot be in that unit. */
bool smi_column_set_unit(struct smi_column *column, const char *unit);

const char *smi_field_name(const struct smi_field *field);
bool smi_field_is_metric(const struct smi_field *field);
bool smi_field_is_time(const struct smi_field *field);

/* Where several fields give one metric, the one of highest rank should be read last. */
int smi_field_rank(const struct smi_field *field);
enum { SMI_RANKS = 3 };

/* Fails if the cell holds something that the field never does. */
bool smi_column_read(const struct smi_column *column, const char *cell, struct notation *notation,
                     struct row *row);

/* For a file with no header: the field of each cell of a row, or NULL where its unit leaves a
 * doubt, which is then described in `doubts`. Fails if this does not look like such a row. */
bool smi_fields_guess(const struct cells *cells, struct smi_column *columns, struct buffer *doubts);

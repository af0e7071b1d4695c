/* Lists folders, and looks further where one holds nothing that can be read. */
#pragma once

#include "source/job_file.h"

/* Adds the folder's visible files, unopened. */
bool folders_list(const char *folder, struct job_files *found, struct error *error);

/* The same, with the recordings in all the folders below. A folder that cannot be listed is added
 * to the files' `damage`. */
void folders_list_all(const char *folder, struct job_files *found);

/* Whether the name is a recording's, perhaps gzipped or moved aside. */
bool folders_is_recording_name(const char *path);

/* For a folder with no file that can be read. If a folder below it holds traces, this sets `below`
 * to that one's path. It fails if several do, or if it finds only a format that is not read. */
bool folders_search(const char *folder, struct file_context *context, struct buffer *below,
                    struct error *error);

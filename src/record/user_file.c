#include "record/user_file.h"

#include <errno.h>
#include <limits.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/types.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/buffer.h"

static bool check_folder(const char *folder, struct error *error)
{
    struct stat status;

    if (lstat(folder, &status) != 0)
        return FAIL(error, "%s: %s", folder, strerror(errno));
    if (!S_ISDIR(status.st_mode))
        return FAIL(error, "%s is %s", folder,
                    S_ISLNK(status.st_mode) ? "a link; name the folder itself" : "not a folder");
    if (status.st_uid != 0)
        return FAIL(error, "%s is not root's", folder);
    /* The group's bits also show what an access list allows. */
    return !(status.st_mode & (S_IWGRP | S_IWOTH)) ||
           FAIL(error, "others than root can write to %s", folder);
}

/* From the top down, so that nobody else can replace a folder once it has passed. */
bool user_file_check_folders(const char *path, struct error *error)
{
    struct buffer folder = {0};
    bool safe = *path == '/' ? check_folder("/", error)
                             : FAIL(error, "the folder's path must begin with /");

    for (const char *end = path; safe && (end = strchr(end + 1, '/'));) {
        folder.size = 0;
        buffer_add(&folder, path, (size_t)(end - path));
        safe = check_folder(buffer_text(&folder), error);
    }
    buffer_free(&folder);
    return safe;
}

/* In the kernel's format. It replaces whatever the file has inherited from its folder. */
static bool set_access_list(int fd, int uid)
{
    enum { VERSION = 2, READ = 4, WRITE = 2 };
    enum { OWNER = 1, USER = 2, GROUP = 4, MASK = 0x10, OTHERS = 0x20 };
    const struct {
        uint32_t version;
        struct {
            uint16_t tag, permissions;
            uint32_t id;
        } entries[5];
    } list = {htole32(VERSION),
              {{htole16(OWNER), htole16(READ | WRITE), 0},
               {htole16(USER), htole16(READ), htole32((uint32_t)uid)},
               {htole16(GROUP), 0, 0},
               {htole16(MASK), htole16(READ), 0},
               {htole16(OTHERS), 0, 0}}};

    return fsetxattr(fd, "system.posix_acl_access", &list, sizeof list, 0) == 0;
}

bool user_file_grant(int fd, int uid)
{
    return set_access_list(fd, uid) ||
           (errno == ENOTSUP && fchmod(fd, S_IRUSR) == 0 && fchown(fd, (uid_t)uid, (gid_t)-1) == 0);
}

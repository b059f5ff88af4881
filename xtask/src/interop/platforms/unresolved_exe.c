/* Makes /proc/self/exe give the path that the program was started by, as macOS does. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

ssize_t readlink(const char *link, char *buffer, size_t size) {
  if (strcmp(link, "/proc/self/exe") != 0) return readlinkat(AT_FDCWD, link, buffer, size);

  const char *started_by = (const char *)getauxval(AT_EXECFN);
  char path[2 * PATH_MAX] = "";
  if (started_by[0] != '/' && getcwd(path, PATH_MAX)) strcat(path, "/");
  strncat(path, started_by, PATH_MAX - 1);
  size_t length = strnlen(path, size);
  memcpy(buffer, path, length);
  return length;
}

// Opens and resets TCP connections as fast as one thread can, along several paths in turn.
//
//   connect TURNS BURST PORT PATH...      a PATH is CLIENT_NETNS SERVER_NETNS TARGETS_FILE
//
// TARGETS_FILE has lines of "ADDRESS PORT", which are dialled in rotation and must all lead to PORT in SERVER_NETNS.
// Prints a line for each turn, with the nanoseconds that a burst took on each path. Any failure ends the run.
//
// One thread plays both ends, and a veth delivers within the sender's system call. So a burst is the kernel's work for
// its packets and little else: no wake-up, no HTTP, and no runtime whose own cost would hide a ruleset's.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum { MOST_PATHS = 8, MOST_TARGETS = 10000, FIRST_CLIENT_PORT = 10000 };

struct path {
  int client_netns, listener, count, next;
  struct sockaddr_in targets[MOST_TARGETS];
};

static int must(int result, const char *what) {
  if (result < 0) err(1, "%s", what);
  return result;
}

static int open_netns(const char *name) {
  char file[256];
  snprintf(file, sizeof file, "/run/netns/%s", name);
  return must(open(file, O_RDONLY), file);
}

static void prepare(struct path *path, int port, char **words) {
  path->client_netns = open_netns(words[0]);
  must(setns(open_netns(words[1]), CLONE_NEWNET), "setns");
  struct sockaddr_in any = {.sin_family = AF_INET, .sin_port = htons(port)};
  path->listener = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
  must(bind(path->listener, (struct sockaddr *)&any, sizeof any), "bind");
  must(listen(path->listener, 16), "listen");

  FILE *file = fopen(words[2], "r");
  if (!file) err(1, "%s", words[2]);
  char address[INET_ADDRSTRLEN];
  for (unsigned short number; fscanf(file, "%15s %hu", address, &number) == 2;) {
    if (path->count == MOST_TARGETS) errx(1, "%s has over %d targets", words[2], MOST_TARGETS);
    struct sockaddr_in *target = &path->targets[path->count++];
    *target = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(number)};
    if (!inet_aton(address, &target->sin_addr)) errx(1, "%s is no IPv4 address", address);
  }
  if (path->count == 0) errx(1, "%s has no targets", words[2]);
  fclose(file);
}

static long long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static long long time_burst(struct path *path, int burst) {
  // A reset leaves no socket in TIME_WAIT, so the next run can use the same ports.
  const struct linger reset = {.l_onoff = 1};
  must(setns(path->client_netns, CLONE_NEWNET), "setns");
  // SIGALRM ends a run whose packets are dropped.
  alarm(10);
  long long began = now();
  for (int done = 0; done < burst; done++) {
    // The kernel's own choice of ports repeats some, and would then meet an old entry in the connection table.
    struct sockaddr_in source = {.sin_family = AF_INET, .sin_port = htons(FIRST_CLIENT_PORT + path->next)};
    struct sockaddr_in *target = &path->targets[path->next++ % path->count];
    int near = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
    must(setsockopt(near, SOL_SOCKET, SO_LINGER, &reset, sizeof reset), "setsockopt");
    must(bind(near, (struct sockaddr *)&source, sizeof source), "bind");
    must(connect(near, (struct sockaddr *)target, sizeof *target), "connect");
    int far = must(accept(path->listener, NULL, NULL), "accept");
    close(near);
    close(far);
  }
  return now() - began;
}

int main(int argc, char **argv) {
  static struct path paths[MOST_PATHS];
  int count = (argc - 4) / 3;
  if (count < 1 || count > MOST_PATHS || argc != 4 + 3 * count) errx(2, "usage: connect TURNS BURST PORT PATH...");
  int turns = atoi(argv[1]), burst = atoi(argv[2]), port = atoi(argv[3]);
  for (int index = 0; index < count; index++) prepare(&paths[index], port, &argv[4 + 3 * index]);
  for (int turn = 0; turn < turns; turn++) {
    for (int index = 0; index < count; index++) {
      printf("%lld%c", time_burst(&paths[index], burst), index + 1 < count ? ' ' : '\n');
    }
  }
}

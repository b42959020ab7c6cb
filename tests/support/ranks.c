// An MPI program. Each rank prints its parent's host, its own CPUs and ledger, and the sum of all ranks.
// MPICH gives every rank the first host's variables, so the rank's own do not tell where it runs.
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char* parents_host(void) {
  char path[64];
  char* entry = NULL;
  size_t size = 0;
  snprintf(path, sizeof path, "/proc/%d/environ", getppid());
  FILE* variables = fopen(path, "r");
  while (getdelim(&entry, &size, '\0', variables) > 0) {
    if (strstr(entry, "NODEWARD_HOST=") == entry) return strchr(entry, '=') + 1;
  }
  return "unknown";
}

int main(int argc, char** argv) {
  int rank = 0;
  int sum = 0;
  int first = 0;
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  while (!CPU_ISSET(first, &cpus)) ++first;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("host=%s sum=%d cpus=%d first=%d ledger=%s\n", parents_host(), sum, CPU_COUNT(&cpus), first,
         getenv("NODEWARD_LEDGER"));
  return MPI_Finalize();
}

// Starts a command and waits for it, as a container's init does.
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int /*argc*/, char** argv) {
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  if (fork() == 0) return execvp(argv[1], argv + 1);
  int status = 0;
  return wait(&status) > 0 && status == 0 ? 0 : 1;
}

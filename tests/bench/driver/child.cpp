#include "bench/driver/child.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

namespace bench {

Outcome run_child(std::vector<std::string> command, unsigned timeout_seconds) {
  std::vector<char*> argv(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) argv[i] = command[i].data();

  std::array<int, 2> ends{};
  const pid_t child = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) throw std::system_error(errno, std::generic_category(), command[0]);
  const auto [from_child, to_parent] = ends;
  if (child == 0) {
    dup2(to_parent, STDOUT_FILENO);
    alarm(timeout_seconds);  // It survives exec, and its signal ends the process.
    execv(argv[0], argv.data());
    _exit(127);
  }
  close(to_parent);

  Outcome outcome;
  std::array<char, 4096> buffer{};
  for (ssize_t count = 0; (count = read(from_child, buffer.data(), buffer.size())) > 0;) {
    outcome.output.append(buffer.data(), count);
  }
  close(from_child);

  int status = 0;
  waitpid(child, &status, 0);
  if (WIFSIGNALED(status)) {
    outcome.failure = WTERMSIG(status) == SIGALRM
                          ? "timed out"
                          : "ended by signal " + std::to_string(WTERMSIG(status));
  } else if (WEXITSTATUS(status) != 0) {
    outcome.failure = "exit status " + std::to_string(WEXITSTATUS(status));
  }
  return outcome;
}

}  // namespace bench

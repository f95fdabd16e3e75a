#include "support/run_file.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <cstdio>

namespace allocswap {

RunFile::RunFile(OutputFile wanted, std::function<void(const std::string&)> spare)
    : wanted_(std::move(wanted)), spare_(std::move(spare)) {
  struct stat file {};
  for (int number = 1; !wanted_.is_stream() && (stat(place(number).c_str(), &file) == 0 || number == 1);
       ++number)
    earlier_.emplace(file.st_ino, file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
}

std::string RunFile::place(int number) const {
  return number > 1 ? name_with_tag(wanted_.resolved_path(), cat("concurrent-", number))
                    : wanted_.resolved_path();
}

void RunFile::write(std::string_view bytes) {
  wanted_.write(bytes, [&](const std::string& temporary, Descriptor file) {
    flock(file.get(), LOCK_EX | LOCK_NB);
    const bool has_name = own_ && is_same_file(own_.get(), open_file(place(number_), O_PATH).get());
    if (has_name ? std::rename(temporary.c_str(), place(number_).c_str()) != 0 : !take_a_name(temporary))
      return false;
    own_ = std::move(file);
    return true;
  });
}

// Of the runs that find a name free, link lets one have it. Of those that find an earlier file, its lock
// does.
bool RunFile::take_a_name(const std::string& temporary) {
  for (number_ = 1;; ++number_) {
    const std::string name = place(number_);
    if (link(temporary.c_str(), name.c_str()) == 0) return unlink(temporary.c_str()), true;
    const Descriptor there = open_file(name, O_RDWR | O_NONBLOCK);
    if (!there && errno == ENOENT) return std::rename(temporary.c_str(), name.c_str()) == 0;
    if (!there && access(name.c_str(), F_OK) != 0) return false;
    struct stat file {};
    if (!there || (flock(there.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
        stat(name.c_str(), &file) != 0 ||
        !earlier_.contains({file.st_ino, file.st_mtim.tv_sec, file.st_mtim.tv_nsec}))
      continue;
    if (spare_) spare_(name);
    return std::rename(temporary.c_str(), name.c_str()) == 0;
  }
}

std::string name_with_tag(const std::string& path, std::string_view tag) {
  const size_t dot = path.rfind('.'), name = path.size() - base_name(path).size();
  const size_t ending = dot != std::string::npos && dot > name ? dot : path.size();
  return cat(path.substr(0, ending), ".", tag, path.substr(ending));
}

}  // namespace allocswap

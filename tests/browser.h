// A real browser with one page, driven as a user would drive it, through Chromium's DevTools pipe.
#pragma once

#include "support/file.h"
#include "tests/harness.h"

namespace allocswap::testing {

class Browser {
 public:
  // Skips the test where there is no Chromium.
  explicit Browser(const std::string& file, int width = 1400);
  Browser(const Browser&) = delete;
  Browser& operator=(const Browser&) = delete;
  ~Browser();

  // `file` may end with a fragment.
  void open(const std::string& file);
  void reload();
  void go_back();
  void resize(int width);
  // Runs the body of an async function, and gives what it returns. An error in the page fails the test.
  Json evaluate(const std::string& script);
  // `key` is a name, such as "Escape".
  void press(const std::string& key);
  void type(const std::string& text);
  // `element` is an expression. The two ends are shares of its width.
  void drag(const std::string& element, double from, double to);
  void click(const std::string& element) { drag(element, 0.5, 0.5); }

 private:
  Json call(const std::string& method, const Json& parameters = Json::object());
  Json next_message();
  void load(const std::string& method, const Json& parameters);

  Pipe commands_ = make_pipe(), replies_ = make_pipe();
  pid_t pid_ = 0;
  std::string unread_, session_;
  int last_call_ = 0;
  bool has_loaded_ = false;
};

}  // namespace allocswap::testing

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/text.h"

namespace allocswap {

using Values = std::vector<std::pair<std::string, std::string>>;

// Replaces the value of `key`, or adds it.
void assign(Values& values, std::string_view key, std::string_view value);

// NAME[+MODIFIER]...: parsed only here, and printed so that it parses back.
struct Spec {
  static constexpr std::string_view kStock = "stock";
  static constexpr double kDefaultTrimSeconds = 10;
  enum class Retention { kDefault, kKeep, kLean };
  enum class Direct { kNo, kWhereItPays, kEverywhere };

  std::string backend{kStock};  // A name in lower case, or a path.
  std::optional<bool> huge_pages;
  Retention retention = Retention::kDefault;
  std::optional<double> trim_seconds;
  bool prefault = false;  // It brings huge pages with it.
  bool align16 = false;
  Direct direct = Direct::kNo;
  Values settings;

  static Spec parse(std::string_view text);
  static Spec of(std::string_view backend, const Strings& modifiers);
  // Fails if it contradicts an earlier one.
  void add_modifier(std::string_view modifier);

  [[nodiscard]] bool is_path() const { return contains(backend, "/"); }
  [[nodiscard]] bool is_stock() const { return backend == kStock; }
  [[nodiscard]] bool is_direct() const { return direct != Direct::kNo; }
  [[nodiscard]] bool changes_nothing() const { return is_stock() && modifiers().empty(); }
  // One that a user would try by hand.
  [[nodiscard]] bool is_usual() const { return modifiers().size() == (huge_pages ? 1 : 0); }
  [[nodiscard]] Strings modifiers() const;
  // The modifiers, and those that they build on: +direct=all is +direct and more.
  [[nodiscard]] Strings steps() const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool depends_on_timers() const;
  // Orders specs by how much a user must take on to deploy them.
  [[nodiscard]] size_t complexity() const;
};

}  // namespace allocswap

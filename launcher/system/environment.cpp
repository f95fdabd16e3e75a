#include "launcher/system/environment.h"

#include <unistd.h>

#include <cstdlib>

#include "shim/loader/settings.h"
#include "support/error.h"

namespace allocswap {
namespace {

bool is_entry_for(std::string_view entry, std::string_view name) {
  return entry.size() > name.size() && entry[name.size()] == '=' && entry.starts_with(name);
}

std::string stamp(std::string_view name, std::string_view value) {
  return cat(name, "=", settings::digest(value));
}

}  // namespace

Environment::Environment(Strings entries) : entries_(std::move(entries)) {
  for (const std::string& item : split(get(settings::kChangedNames).value_or(""), ",")) {
    const std::string name = item.substr(0, item.find('='));
    if (name == settings::kChangedNames) continue;
    if (const auto value = get(name); value && stamp(name, *value) == item) {
      changed_.push_back(name);
    } else {
      remove(cat(settings::kEarlierValuePrefix, name));
    }
  }
  remove(settings::kChangedNames);
}

Environment Environment::inherited() {
  Strings entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return Environment(std::move(entries));
}

std::optional<std::string> Environment::get(std::string_view name) const {
  for (const std::string& entry : entries_) {
    if (is_entry_for(entry, name)) return entry.substr(name.size() + 1);
  }
  return std::nullopt;
}

void Environment::remove(std::string_view name) {
  std::erase_if(entries_, [&](const std::string& entry) { return is_entry_for(entry, name); });
}

void Environment::set(std::string_view name, std::string_view value) {
  if (!contains(changed_, name)) {
    changed_.emplace_back(name);
    if (const auto earlier = get(name))
      entries_.push_back(cat(settings::kEarlierValuePrefix, name, "=", *earlier));
  }
  remove(name);
  entries_.insert(entries_.begin(), cat(name, "=", value));
}

void Environment::undo_changes() {
  for (const std::string& name : std::exchange(changed_, {})) {
    const std::string saved_as = cat(settings::kEarlierValuePrefix, name);
    remove(name);
    if (const auto earlier = get(saved_as)) entries_.push_back(cat(name, "=", *earlier));
    remove(saved_as);
  }
}

Strings Environment::entries() const {
  Strings all = entries_;
  if (changed_.empty()) return all;
  Strings record{settings::kChangedNames};
  for (const std::string& name : changed_) record.push_back(stamp(name, get(name).value_or("")));
  all.push_back(cat(settings::kChangedNames, "=", join(record, ",")));
  return all;
}

std::string_view inherited_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace allocswap

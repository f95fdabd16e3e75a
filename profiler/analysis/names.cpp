#include "profiler/analysis/names.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <optional>

#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>

#include "profiler/recording/layout.h"
#include "support/text.h"

// From libiberty. Each distribution puts its header somewhere else.
extern "C" char* rust_demangle(const char* mangled, int options);

namespace allocswap {
namespace {

// The length of "operator<<", "operator()" or "operator new" at the start of `text`, or 0.
size_t operator_length(std::string_view text) {
  constexpr std::string_view kWord = "operator";
  if (!text.starts_with(kWord)) return 0;
  if (text.substr(kWord.size()).starts_with("()")) return kWord.size() + 2;
  if (text.substr(kWord.size()).starts_with(' ')) return std::min(text.find('('), text.size());
  // A template's arguments may follow with no space, as in "operator+<char>".
  for (const std::string_view sign : {"<=>", "<<=", "<<", "<=", "<"}) {
    if (text.substr(kWord.size()).starts_with(sign)) return kWord.size() + sign.size();
  }
  return std::min(text.find_first_not_of(">=-+*/%&|^!~[],", kWord.size()), text.size());
}

// "sqlite3DbMallocRaw" and "jv_mem_alloc" as lower-case words.
Strings words_of(std::string_view name) {
  std::string spaced;
  for (size_t at = 0; at < name.size(); ++at) {
    if (at > 0 && absl::ascii_isupper(name[at]) && !absl::ascii_isupper(name[at - 1])) spaced += ' ';
    spaced += absl::ascii_tolower(name[at]);
  }
  return split(spaced, " _<>0123456789");
}

// "<Type as Trait>::name", or "<Type>::name".
struct RustMethod {
  std::string_view type, trait, name;
};

std::optional<RustMethod> as_rust_method(std::string_view function) {
  if (!function.starts_with('<')) return std::nullopt;
  size_t word_as = std::string_view::npos;
  for (size_t at = 1, depth = 1; at < function.size(); ++at) {
    if (depth == 1 && function.substr(at).starts_with(" as ")) word_as = at;
    if (function[at] == '<') ++depth;
    if (function[at] != '>' || function[at - 1] == '-' || --depth > 0) continue;
    if (!function.substr(at).starts_with(">::")) break;
    return RustMethod{function.substr(1, std::min(word_as, at) - 1),
                      word_as < at ? function.substr(word_as + 4, at - word_as - 4) : "",
                      function.substr(at + 3)};
  }
  return std::nullopt;
}

// A type with no path is one of the language's, or stands for any.
bool is_of_rust_itself(std::string_view path) {
  return !contains(path, "::") || starts_with_any(path.substr(path.find_first_not_of("&*[")),
                                                  {"std::", "alloc::", "core::", "hashbrown::"});
}

}  // namespace

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](std::string_view prefix) { return text.starts_with(prefix); });
}

std::string demangle(const std::string& symbol) {
  if (!symbol.starts_with("_Z") && !symbol.starts_with("_R")) return symbol;
  // Rust's older scheme is valid C++ too, so Rust goes first.
  std::unique_ptr<char, void (*)(void*)> name(rust_demangle(symbol.c_str(), 0), std::free);
  if (!name) name.reset(abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr));
  return name ? name.get() : symbol;
}

std::string name_by_offset(std::string_view path, uint64_t offset) {
  return cat(base_name(path), absl::StrFormat("+0x%x", offset));
}

std::string short_name(std::string_view function) {
  std::string plain = replace_all(replace_all(function, "(anonymous namespace)::", ""), "[abi:cxx11]", "");
  plain = replace_all(plain.substr(0, plain.find(" [clone")), "std::__cxx11::", "std::");
  // The compiler's copies of a C function come and go with each build.
  for (const char* copy : {".isra.", ".constprop.", ".part.", ".cold", ".lto_priv.", ".llvm."})
    plain.resize(std::min(plain.find(copy), plain.size()));
  if (const std::optional<RustMethod> method = as_rust_method(plain)) {
    const std::string type = short_name(method->type), name = short_name(method->name);
    return method->trait.empty() ? cat(type, "::", name)
                                 : cat("<", type, " as ", short_name(method->trait), ">::", name);
  }
  std::string name;
  int depth = 0;
  for (std::string_view rest = plain; !rest.empty();) {
    const bool within_word = !name.empty() && (absl::ascii_isalnum(name.back()) || name.back() == '_');
    const size_t whole = depth == 0 && !within_word ? operator_length(rest) : 0;
    const char letter = rest[0];
    if (whole > 0) {
      name += rest.substr(0, whole);
    } else if (letter == '<' || letter == '(') {
      if (depth++ == 0 && letter == '<') name += "<>";
    } else if (depth > 0) {
      if (letter == '>' || letter == ')') --depth;
    } else if (starts_with_any(rest, {" const", " &", " volatile"}) && !name.empty()) {
      rest.remove_prefix(std::min(rest.find_first_not_of("abcdefghijklmnopqrstuvwxyz&", 1), rest.size()) - 1);
    } else if (letter == ' ' && !rest.starts_with(" <") && !name.starts_with('[')) {
      name.clear();  // That was the return type.
    } else {
      name += letter;
    }
    rest.remove_prefix(std::max<size_t>(whole, 1));
  }
  return name.empty() ? std::string(function) : name;
}

bool is_allocation_wrapper(std::string_view function, std::string_view short_function) {
  if (const std::optional<RustMethod> method = as_rust_method(short_function);
      method && is_of_rust_itself(method->type) && is_of_rust_itself(method->trait))
    return true;
  // Only C++ names end in a list of parameters, and C++ has no claim on Rust's namespaces.
  const bool is_cxx =
      function.find_last_of("):>") != std::string_view::npos && function[function.find_last_of("):>")] == ')';
  if (starts_with_any(short_function, {"std::", "__gnu_cxx::", "operator new"}) ||
      (!is_cxx && starts_with_any(short_function, {"alloc::", "core::", "hashbrown::", "__rust", "__rdl_"})))
    return true;
  static const Strings verbs = split(
      "malloc calloc realloc reallocarray memalign strdup strndup memdup xmalloc xcalloc xrealloc xnmalloc "
      "xnrealloc "
      "xzalloc xpalloc xstrdup xstrndup xmemdup zmalloc zcalloc zrealloc emalloc erealloc ecalloc ezalloc "
      "palloc "
      "safesysmalloc safesysrealloc safesyscalloc",
      " ");
  static const Strings vague = split("alloc allocate mem memory raw aligned try safe checked unguarded", " ");
  const size_t scope_end = short_function.rfind("::");
  const Strings words =
      words_of(short_function.substr(scope_end == std::string_view::npos ? 0 : scope_end + 2));
  if (std::any_of(words.begin(), words.end(), [](const std::string& word) { return contains(verbs, word); }))
    return true;
  // "jv_mem_alloc" only allocates, but "jvp_string_alloc" says what for. The first word may be a library's.
  const auto is_vague = [](const std::string& word) { return contains(vague, word); };
  const bool allocates = contains(words, "alloc") || contains(words, "allocate");
  return allocates && std::all_of(words.begin() + 1, words.end(), is_vague) &&
         (is_vague(words[0]) || words[0].size() <= 3);
}

bool is_runtime_library(std::string_view path) {
  return recording::is_own_library(path) ||
         starts_with_any(base_name(path),
                         {"libc.so", "ld-linux", "libstdc++.so", "libc++.so", "libc++abi.so"});
}

}  // namespace allocswap

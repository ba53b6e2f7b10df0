// The version, and the modules that lie beside the library.
#include <dlfcn.h>
#include <fmt/format.h>

#include <filesystem>
#include <tessera/detail/library.hpp>
#include <tessera/error.hpp>
#include <tessera/system.hpp>

namespace tessera {
namespace {

/// Worked out when the library loads: the loader's path may be relative to a working folder that
/// the program then leaves.
const std::string library_file = [] {
  static const char inside_the_library = 0;
  Dl_info library{};
  dladdr(&inside_the_library, &library);
  std::error_code ignored;
  return std::filesystem::canonical(library.dli_fname, ignored).string();
}();

}  // namespace

std::string_view version() { return TESSERA_VERSION; }

const std::string& detail::library_path() { return library_file; }

void* module_symbol(std::string_view name, const char* symbol) {
  const auto file = std::filesystem::path(library_file)
                        .replace_filename(fmt::format("tessera/libtessera_{}.so", name));
  void* opened = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* found = opened != nullptr ? dlsym(opened, symbol) : nullptr;
  if (found == nullptr) throw Error(fmt::format("cannot load the module {}: {}", name, dlerror()));
  return found;
}

}  // namespace tessera

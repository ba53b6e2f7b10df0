#include "support/test_data.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>

namespace tessera::testing {

namespace fs = std::filesystem;

std::string data_path(std::string_view relative) {
  const char* chosen = std::getenv("TESSERA_TEST_DATA");
  return fs::path(chosen != nullptr ? chosen : source_path("../shared/data")) / relative;
}

std::string source_path(std::string_view relative) {
  return fs::path(TESSERA_SOURCE_DIR) / relative;
}

std::string read_file(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

TemporaryFolder::TemporaryFolder() {
  std::string name = fs::temp_directory_path() / "tessera-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
  root_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(root_, ignored);
}

std::string TemporaryFolder::path(std::string_view name) const { return root_ / name; }

std::string TemporaryFolder::write(std::string_view name, std::string_view bytes) {
  std::ofstream(path(name), std::ios::binary) << bytes;
  return path(name);
}

std::vector<std::string> TemporaryFolder::names() const {
  std::vector<std::string> found;
  for (const auto& entry : fs::directory_iterator(root_)) found.push_back(entry.path().filename());
  std::ranges::sort(found);
  return found;
}

}  // namespace tessera::testing

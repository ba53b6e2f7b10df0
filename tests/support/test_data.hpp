// Files for tests: public data that is kept outside the project, and a folder to write in.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tessera::testing {

/// A path under $TESSERA_TEST_DATA, or else under ../shared/data beside the checkout.
std::string data_path(std::string_view relative = "");
/// A path in the checkout.
std::string source_path(std::string_view relative = "");

std::string read_file(const std::string& path);

/// An empty folder that is removed afterwards.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] std::string path(std::string_view name = "") const;
  /// Makes a file and returns its path.
  std::string write(std::string_view name, std::string_view bytes);
  /// The names of everything in it, sorted.
  [[nodiscard]] std::vector<std::string> names() const;

 private:
  std::filesystem::path root_;
};

}  // namespace tessera::testing

/// The first line of a test that uses `data_path`.
#define TESSERA_NEEDS_TEST_DATA()                                      \
  if (!std::filesystem::is_directory(::tessera::testing::data_path())) \
  GTEST_SKIP() << "no test data in " << ::tessera::testing::data_path() << "; set TESSERA_TEST_DATA"

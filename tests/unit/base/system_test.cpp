#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <tessera/error.hpp>
#include <tessera/system.hpp>

#include "support/test_data.hpp"

namespace tessera::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

void replace(const std::string& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

TEST(AtomicFile, ChangesNothingUntilTheCommit) {
  TemporaryFolder folder;
  const std::string path = folder.write("a", "old");
  AtomicFile(path).write("abandoned");
  EXPECT_EQ(read_file(path), "old");
  EXPECT_THAT(folder.names(), ElementsAre("a"));
  replace(path, "new");
  EXPECT_EQ(read_file(path), "new");
  EXPECT_THAT(folder.names(), ElementsAre("a"));
}

TEST(AtomicFile, KeepsPermissionsAndGivesANewFileTheUsualOnes) {
  TemporaryFolder folder;
  const std::string path = folder.write("a", "old");
  replace(folder.path("new"), "");
  EXPECT_EQ(fs::status(folder.path("new")).permissions(), fs::status(path).permissions());
  fs::permissions(path, fs::perms{0660});
  replace(path, "new");
  EXPECT_EQ(fs::status(path).permissions(), fs::perms{0660});
}

TEST(AtomicFile, WritesThroughALinkEvenIfItDangles) {
  const TemporaryFolder folder;
  fs::create_symlink("target", folder.path("link"));
  for (const char* bytes : {"first", "second"}) {
    replace(folder.path("link"), bytes);
    EXPECT_TRUE(fs::is_symlink(folder.path("link")));
    EXPECT_EQ(read_file(folder.path("target")), bytes);
  }
}

TEST(AtomicFile, WritesIntoAPipe) {
  const TemporaryFolder folder;
  const std::string path = folder.path("pipe");
  ASSERT_EQ(mkfifo(path.c_str(), S_IRWXU), 0);
  const int reader = open(path.c_str(), O_RDONLY | O_NONBLOCK);
  replace(path, "abc");
  std::string bytes(3, ' ');
  EXPECT_EQ(read(reader, bytes.data(), bytes.size()), 3);
  EXPECT_EQ(bytes, "abc");
  EXPECT_TRUE(fs::is_fifo(path));
  close(reader);
}

TEST(AtomicFile, AppendsWhereTheShellOpenedAFileForThat) {
  TemporaryFolder folder;
  const std::string path = folder.write("log", "old ");
  const int descriptor = open(path.c_str(), O_WRONLY | O_APPEND);
  replace("/dev/fd/" + std::to_string(descriptor), "new");
  close(descriptor);
  EXPECT_EQ(read_file(path), "old new");
}

TEST(AtomicFile, NamesThePathThatCannotBeWritten) {
  const TemporaryFolder folder;
  fs::create_symlink("loop", folder.path("loop"));
  for (const std::string& path : {folder.path("no/folder"), folder.path(), folder.path("loop"),
                                  folder.path("absent/"), folder.path(std::string(300, 'x'))}) {
    EXPECT_THAT([&] { const AtomicFile file(path); },
                ThrowsMessage<Error>(HasSubstr("cannot write " + path)));
  }
  EXPECT_THAT([] { replace("/dev/full", "x"); }, ThrowsMessage<Error>(HasSubstr("No space")));
}

TEST(System, RefusesMoreMemoryThanThereIsWithTheFigure) {
  EXPECT_NO_THROW(require_memory(1 << 20, "a board"));
  EXPECT_THAT([] { require_memory(0x1.8p50, "a board"); },
              ThrowsMessage<Error>(HasSubstr("a board needs 1.5 PiB")));
  EXPECT_EQ(format_bytes(512), "512 B");
}

TEST(System, SaysWhichModuleIsMissing) {
  EXPECT_THAT([] { module_symbol("absent", "f"); },
              ThrowsMessage<Error>(HasSubstr("lib/tessera/libtessera_absent.so")));
}

}  // namespace
}  // namespace tessera::testing

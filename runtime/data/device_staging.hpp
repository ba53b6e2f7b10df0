// Gives a task on a device its buffers and its stream, and queues the copies around it.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "coherence.hpp"

namespace tessera::detail {

/// One task's stay on one device: `stage`, `launch`, `commit`, then `finished` until it says so.
class DeviceStaging {
 public:
  DeviceStaging(Coherence& coherence, int device) : coherence_(coherence), device_(device) {}
  DeviceStaging(const DeviceStaging&) = delete;
  DeviceStaging& operator=(const DeviceStaging&) = delete;
  ~DeviceStaging();

  /// Finds memory, and queues the copies. Returns false, having done nothing that lasts, if there
  /// is no room even after evicting. With `on_timed`, the task will be timed.
  bool stage(const Footprint& footprint, Streams::OnTimed on_timed);
  [[nodiscard]] const Buffer* buffers() const { return buffers_.data(); }
  [[nodiscard]] int stream() const { return stream_; }
  void launch(const std::function<void(void* context)>& task);
  /// Tells coherence what the task does. Follows `launch`, even one that threw.
  void commit();

  /// Whether the device has finished the task, as of the last `poll`. Throws if it is lost.
  [[nodiscard]] bool finished() const;
  static void poll(Coherence& coherence, int device);

 private:
  struct Block {
    std::byte* data;
    std::size_t bytes;
  };

  [[nodiscard]] int memory() const { return device_ + 1; }
  [[nodiscard]] Streams& streams() const { return coherence_.devices_[device_]; }
  [[nodiscard]] Replica& replica(Piece& piece) const;
  bool find_memory();
  void pin(Piece& piece);
  [[nodiscard]] int choose_stream() const;
  void gather(const Region& region, const Buffer& buffer);
  void scatter(const Region& region, const Buffer& buffer);
  void unpin();
  void release_blocks();

  Coherence& coherence_;
  int device_;
  Footprint footprint_{};
  int stream_ = 0;
  std::vector<Buffer> buffers_;
  std::vector<Block> blocks_;   // For the regions, in their order.
  std::vector<Piece*> pinned_;  // Every piece whose replica on the device the task touches.
  std::vector<Copy> copies_;
  Streams::OnTimed on_timed_;
  std::optional<Mark> end_;
};

}  // namespace tessera::detail

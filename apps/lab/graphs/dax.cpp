// Pegasus's DAX: jobs with the files that they use, and then each child with its parents.
#include <fmt/format.h>

#include <pugixml.hpp>

#include "reading.hpp"

namespace tessera::lab {
namespace {

using io::excerpt;

class DaxReader {
 public:
  explicit DaxReader(const io::TextFile& file) : file_(file) {}

  TaskGraph read() {
    const pugi::xml_parse_result parsed = document_.load_buffer(
        file_.text().data(), file_.text().size(), pugi::parse_default, pugi::encoding_utf8);
    if (!parsed) fail_at(parsed.offset, fmt::format("this is not XML: {}", parsed.description()));
    const pugi::xml_node root = document_.document_element();
    if (root.name() != std::string_view("adag")) {
      fail(root, "a DAX workflow begins with 'adag', not " + excerpt(root.name()));
    }
    if (const pugi::xml_node more = root.next_sibling()) fail(more, "this follows the workflow");
    for (const pugi::xml_node job : root.children("job")) add_job(job);
    for (const pugi::xml_node child : root.children("child")) {
      for (const pugi::xml_node parent : child.children("parent")) {
        workflow_.add_edge(job_of(parent), job_of(child));
      }
    }
    return workflow_.finish();
  }

 private:
  [[noreturn]] void fail_at(std::ptrdiff_t offset, std::string_view cause) const {
    const std::string_view text = file_.text();
    file_.fail(text.data() + std::min(static_cast<std::size_t>(offset), text.size()), cause);
  }
  [[noreturn]] void fail(pugi::xml_node node, std::string_view cause) const {
    fail_at(node.offset_debug(), cause);
  }

  double amount(pugi::xml_node node, std::string_view text, std::string_view what,
                std::string_view owner) const {
    if (const std::string fault = fault_of_amount(text); !fault.empty()) {
      fail(node, fmt::format("the {} {} {}", what, excerpt(owner), fault));
    }
    return parse_number(text).value_or(0);
  }

  void add_job(pugi::xml_node job) {
    const std::string_view id = job.attribute("id").value();
    if (id.empty()) fail(job, "this job has no id");
    if (!jobs_.add(id)) fail(job, "two jobs are called " + excerpt(id));
    // Version 3 has the time in a profile, and calls `file` `name`.
    const char* runtime = job.attribute("runtime").as_string(
        job.find_child_by_attribute("profile", "key", "runtime").child_value());
    workflow_.add_task(id, amount(job, runtime, "runtime of job", id));
    for (const pugi::xml_node use : job.children("uses")) {
      const char* name = use.attribute("file").as_string(use.attribute("name").value());
      const double bytes = amount(use, use.attribute("size").as_string("0"), "size of file", name);
      const std::string_view link = use.attribute("link").value();
      if (link == "input" || link == "inout") workflow_.add_file(name, bytes, false);
      if (link == "output" || link == "inout") workflow_.add_file(name, bytes, true);
    }
  }

  [[nodiscard]] Id job_of(pugi::xml_node node) const {
    const std::string_view reference = node.attribute("ref").value();
    const Id id = jobs_.find(reference);
    if (id == TaskGraph::none) fail(node, "there is no job " + excerpt(reference));
    return id;
  }

  const io::TextFile& file_;
  pugi::xml_document document_;
  TaskNames jobs_;
  Workflow workflow_;
};

}  // namespace

void tessera_read_dax(const io::TextFile& file, TaskGraph& graph) {
  graph = DaxReader(file).read();
}

}  // namespace tessera::lab

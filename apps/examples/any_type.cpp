// A tree as data, grown by tasks.
#include <cstdio>
#include <memory>
#include <tessera/tessera.hpp>
namespace ts = tessera;

struct Node {
  int key = 0;
  std::unique_ptr<Node> left{};
  std::unique_ptr<Node> right{};
};
using Tree = std::unique_ptr<Node>;

void insert(Tree& tree, int key) {
  if (tree) return insert(key < tree->key ? tree->left : tree->right, key);
  tree = std::make_unique<Node>(Node{key});
}

void print(const Tree& tree) {
  if (!tree) return;
  print(tree->left);
  std::printf("%d\n", tree->key);
  print(tree->right);
}

int main() {
  ts::Runtime rt;
  auto tree = rt.value<Tree>();
  for (const int key : {5, 8, 2}) rt.submit("insert", insert, ts::write(tree), key);
  rt.submit("print", print, ts::read(tree));
  rt.wait();
}

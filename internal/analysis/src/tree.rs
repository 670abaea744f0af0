//! Puts the nodes of the range tree in order.

use std::cmp::Reverse;

use crate::TreeNode;

/// Lists `nodes` depth first, longest child first, and sets their depths. `parents` has the index
/// of each one's parent.
pub(crate) fn depth_first(
    mut nodes: Vec<TreeNode>,
    parents: impl Iterator<Item = Option<usize>>,
) -> Vec<TreeNode> {
    let mut by_parent: Vec<_> = parents.zip(0..).collect();
    by_parent.sort_unstable_by_key(|&(parent, index): &(_, usize)| {
        (parent, Reverse(nodes[index].total_ns), &nodes[index].site)
    });
    let children = |parent: Option<usize>| {
        let rest = &by_parent[by_parent.partition_point(|entry| entry.0 < parent)..];
        rest.iter().take_while(move |entry| entry.0 == parent)
    };
    let (mut tree, mut stack) = (Vec::with_capacity(nodes.len()), vec![children(None)]);
    while let Some(siblings) = stack.last_mut() {
        match siblings.next() {
            Some(&(_, index)) => {
                tree.push(TreeNode { depth: stack.len() - 1, ..std::mem::take(&mut nodes[index]) });
                stack.push(children(Some(index)));
            }
            None => drop(stack.pop()),
        }
    }
    tree
}

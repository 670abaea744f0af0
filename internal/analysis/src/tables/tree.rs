//! The table of ranges by call path.

use std::cmp::Reverse;

use nvtx_trace::{FastMap, Id};

use super::columns::{
    About, Cell, Column, Columns, Fields, ReportTotals, Shown, Topic, View, join, site_fields,
};
use super::totals::{TableInput, Totals};
use crate::base::{Site, add, add_fields};
use crate::fields;

/// One call path in the range tree. The tree is listed depth first, longest child first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TreeNode {
    /// How many ranges enclose it. Its parent is the nearest earlier node that is less deep.
    pub depth: usize,
    /// The innermost range of the path.
    pub site: Site,
    /// Its calls along this path.
    pub count: u64,
    /// Their summed duration.
    pub total_ns: u64,
    /// That less the time in child ranges.
    pub self_ns: u64,
    /// The work submitted inside it and its children.
    pub gpu_ns: u64,
    /// The GPU idle time caused inside it and its children.
    pub idle_ns: u64,
}

impl Totals for TreeNode {
    fn add_up(TableInput { events, ranges, .. }: &TableInput) -> Vec<Self> {
        let paths = &events.index.paths;
        let mut idle_ns = vec![0; paths.count()];
        events.idle.blame_totals().for_each(|(blame, ns)| add(&mut idle_ns[blame.path], ns));
        for (path, parent, _) in paths.iter().rev() {
            let below = idle_ns[path];
            add(&mut idle_ns[parent], below);
        }
        let nodes = paths.iter().map(|(path, _, site)| {
            let sums = ranges.paths.get(path.index()).copied().unwrap_or_default();
            Self {
                depth: 0,
                site: paths.sites.describe(site),
                count: sums.count,
                total_ns: sums.total_ns,
                self_ns: sums.self_ns,
                gpu_ns: sums.gpu_ns,
                idle_ns: idle_ns[path],
            }
        });
        depth_first(nodes.collect(), paths.iter().map(|(_, parent, _)| parent.index().checked_sub(1)))
    }

    /// The rows are several trees, one after another.
    fn merge(rows: &mut Vec<Self>) {
        let (mut nodes, mut parents) = (Vec::<Self>::new(), Vec::new());
        let (mut known, mut ancestors) = (FastMap::default(), Vec::new());
        for row in rows.drain(..) {
            ancestors.truncate(row.depth);
            let parent = ancestors.last().copied();
            let index = *known.entry((parent, row.site.clone())).or_insert(nodes.len());
            ancestors.push(index);
            match nodes.get_mut(index) {
                Some(sum) => add_fields!(sum, row: count, total_ns, self_ns, gpu_ns, idle_ns),
                None => {
                    nodes.push(row);
                    parents.push(parent);
                }
            }
        }
        *rows = depth_first(nodes, parents.into_iter());
    }

    /// A parent has its children's idle time, so the rows that have any are a tree too.
    fn take_idle_figures(rows: &mut Vec<Self>) -> Vec<Self> {
        let take = |row: &mut Self| Self {
            depth: row.depth,
            site: row.site.clone(),
            idle_ns: std::mem::take(&mut row.idle_ns),
            ..Self::default()
        };
        rows.iter_mut().filter(|row| row.idle_ns > 0).map(take).collect()
    }
}

impl Columns for TreeNode {
    const KEY: &str = "tree";

    fn fields(&self) -> Fields<'_> {
        let figures = fields![
            "count" => self.count,
            "total_ns" => self.total_ns,
            "self_ns" => self.self_ns,
            "gpu_ns" => self.gpu_ns,
            "idle_ns" => self.idle_ns,
        ];
        join([fields!["depth" => self.depth], site_fields(&self.site), figures])
    }

    fn views(rows: &[Self], _: ReportTotals) -> Vec<View<'_>> {
        let view = View::of("Range tree", Topic::Ranges, rows)
            .column(Column::name("range"), |row| Cell::Site(&row.site))
            .column(Column::number("calls"), |row| Cell::Count(row.count))
            .column(Column::measure("host"), |row| Cell::Time(row.total_ns))
            .column(Column::number("self").optional(), |row| Cell::Time(row.self_ns))
            .column(Column::number("GPU"), |row| Cell::time_if_any(row.gpu_ns))
            .column(Column::number("idle caused"), |row| Cell::time_if_any(row.idle_ns));
        let repeats_ranges = rows.iter().all(|row| row.depth == 0 && row.idle_ns == 0);
        let shown = if repeats_ranges { Shown::InHtml } else { Shown::Everywhere };
        vec![view.build().rows_about(About::TreeNode).tree(rows.iter().map(|row| row.depth)).shown(shown)]
    }
}

/// Lists `nodes` depth first, longest child first, and sets their depths. `parents` has the index
/// of each one's parent.
fn depth_first(mut nodes: Vec<TreeNode>, parents: impl Iterator<Item = Option<usize>>) -> Vec<TreeNode> {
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

//! Sparse LU by the multifrontal method of Duff and Reid, for a matrix that is a sum of dense elements.
//!
//! Unknowns come in *groups* that share their neighbours, such as those inside one piece of a mesh. Row `i` is in the
//! group of unknown `i`. The pattern is analysed once, and may then be factored with many sets of values.

mod front;
mod order;

use crate::linalg;
use std::collections::BTreeSet;
use std::ops::Range;

/// Stands for a row of an element that is left out.
pub const NO_ROW: usize = usize::MAX;

/// A dense block. Its values are column-major, and follow those of the element before.
#[derive(Clone, Debug)]
pub struct Element {
    pub rows: Vec<usize>,
    pub columns: Vec<usize>,
}

pub struct Lu {
    elements: Vec<Element>,
    fronts: Vec<Front>,
    /// What makes each row's terms add up to 1.
    scales: Vec<f64>,
    factors: Vec<Factor>,
    /// The rows and the columns of each factor in turn; and likewise its first columns, and the rest of its first rows.
    indices: Vec<u32>,
    values: Vec<f64>,
    work: [Vec<f64>; 2],
}

#[derive(Default)]
struct Front {
    /// Its own `pivots` come first.
    unknowns: Vec<u32>,
    pivots: usize,
    /// Each child, with the places here of what that does not eliminate.
    children: Vec<(usize, Vec<u32>)>,
    /// Entries that follow each other down a column: the first's index in the values, its row and column, and the count.
    runs: Vec<[u32; 4]>,
}

#[derive(Clone, Copy)]
struct Factor {
    size: usize,
    pivots: usize,
    indices: usize,
    values: usize,
}

impl Lu {
    /// `groups` has a small number for each unknown.
    pub fn new(groups: &[usize], elements: Vec<Element>) -> Self {
        let mut members = vec![Vec::new(); groups.iter().max().map_or(0, |last| last + 1)];
        let join = |(&group, unknown): (&usize, u32)| {
            members[group].push(unknown);
            members[group].len()
        };
        let ranks: Vec<usize> = groups.iter().zip(0..).map(join).collect();
        let mut neighbours = vec![BTreeSet::new(); members.len()];
        for Element { rows, columns } in &elements {
            let [rows, columns] = [rows, columns]
                .map(|all| BTreeSet::from_iter(all.iter().filter(|&&it| it != NO_ROW).map(|&it| groups[it])));
            for (&a, &b) in rows.iter().flat_map(|a| columns.iter().map(move |b| (a, b))).filter(|(a, b)| a != b) {
                neighbours[a].insert(b);
                neighbours[b].insert(a);
            }
        }
        let (mut fronts, mut homes) = (Vec::new(), vec![0; groups.len()]);
        for clique in order::cliques(neighbours, &Vec::from_iter(members.iter().map(Vec::len))) {
            let of = |groups: &[usize]| groups.iter().flat_map(|&it| &members[it]).copied().collect::<Vec<u32>>();
            let own = of(&clique.pivots);
            own.iter().for_each(|&unknown| homes[unknown as usize] = fronts.len());
            fronts.push(Front { pivots: own.len(), unknowns: [own, of(&clique.rest)].concat(), ..Front::default() });
        }
        let mut start = 0;
        for Element { rows, columns } in &elements {
            // The members of a group stay in order in every front.
            let follows = |a: &usize, b: &usize| {
                *a != NO_ROW && *b != NO_ROW && groups[*a] == groups[*b] && ranks[*a] + 1 == ranks[*b]
            };
            let runs: Vec<&[usize]> = rows.chunk_by(follows).collect();
            for (&column, run) in columns.iter().flat_map(|column| runs.iter().map(move |run| (column, run))) {
                if run[0] != NO_ROW {
                    fronts[homes[run[0]].min(homes[column])]
                        .runs
                        .push([start, run[0], column, run.len()].map(|it| it as u32));
                }
                start += run.len();
            }
        }
        let mut places = vec![0; groups.len()];
        for index in 0..fronts.len() {
            let Front { unknowns, pivots, children, runs } = &mut fronts[index];
            unknowns.iter().zip(0..).for_each(|(&unknown, place)| places[unknown as usize] = place);
            let named = runs.iter_mut().flat_map(|it| &mut it[1..3]);
            named.chain(children.iter_mut().flat_map(|it| &mut it.1)).for_each(|it| *it = places[*it as usize]);
            let rest = unknowns[*pivots..].to_vec();
            if let Some(parent) = rest.iter().map(|&unknown| homes[unknown as usize]).min() {
                fronts[parent].children.push((index, rest));
            }
        }
        let (scales, work) = (vec![1.0; groups.len()], [(); 2].map(|()| vec![0.0; groups.len()]));
        Self { elements, fronts, scales, factors: Vec::new(), indices: Vec::new(), values: Vec::new(), work }
    }

    /// About the multiplications of one factorisation.
    pub fn cost(&self) -> usize {
        self.fronts.iter().map(|it| (it.unknowns.len().pow(3) - (it.unknowns.len() - it.pivots).pow(3)) / 3).sum()
    }

    /// Gives the sign of the determinant; or `None` if the matrix is singular or not finite, or if `stopped` says so.
    /// The `sizes` that the unknowns may have guide the pivots.
    pub fn factor(&mut self, values: &[f64], sizes: &[f64], stopped: &dyn Fn() -> bool) -> Option<f64> {
        /// A front of this size takes far longer than a look at the clock.
        const LARGE: usize = 100;
        self.scale_rows(values, sizes)?;
        let Self { fronts, scales, factors, indices, values: stored, .. } = self;
        factors.clear();
        indices.clear();
        stored.clear();
        let (mut passed, mut sign) = (vec![Vec::new(); fronts.len()], 1.0);
        for (index, front) in fronts.iter().enumerate() {
            let waiting = |(child, rest): &(usize, Vec<u32>)| factors[*child].pivots..factors[*child].size - rest.len();
            let late: Vec<Range<usize>> = front.children.iter().map(waiting).collect();
            let (first, delayed) = (indices.len(), late.iter().map(Range::len).sum::<usize>());
            let size = front.unknowns.len() + delayed;
            (size < LARGE || !stopped()).then_some(())?;
            // What the children could not eliminate goes between this front's own pivots and the rest.
            for side in 0..2 {
                indices.extend(&front.unknowns[..front.pivots]);
                for ((child, _), late) in front.children.iter().zip(&late) {
                    let start = factors[*child].indices + side * factors[*child].size;
                    indices.extend_from_within(start + late.start..start + late.end);
                }
                indices.extend(&front.unknowns[front.pivots..]);
            }
            let moved = |place: u32| place as usize + if place as usize >= front.pivots { delayed } else { 0 };
            let (mut matrix, mut ready) = (vec![0.0; size * size], front.pivots);
            for &[value, row, column, count] in &front.runs {
                let (row, count) = (row as usize, count as usize);
                let entries = front.unknowns[row..row + count].iter().zip(&values[value as usize..]);
                let out = &mut matrix[moved(row as u32) + size * moved(column)..];
                out.iter_mut().zip(entries).for_each(|(out, (&row, value))| *out += scales[row as usize] * value);
            }
            for ((child, rest), late) in front.children.iter().zip(late) {
                let places: Vec<usize> = (ready..ready + late.len()).chain(rest.iter().copied().map(moved)).collect();
                let (update, Factor { size: height, pivots, .. }) =
                    (std::mem::take(&mut passed[*child]), factors[*child]);
                for (source, &column) in update.chunks_exact(height).skip(pivots).zip(&places) {
                    let target = &mut matrix[column * size..][..size];
                    places.iter().zip(&source[pivots..]).for_each(|(&row, value)| target[row] += value);
                }
                ready += late.len();
            }
            let (pivots, is_negative) = front::eliminate(&mut matrix, &mut indices[first..first + size], ready);
            (pivots == size || ready < size).then_some(())?;
            factors.push(Factor { size, pivots, indices: first, values: stored.len() });
            stored.extend(&matrix[..size * pivots]);
            matrix.chunks_exact(size).skip(pivots).for_each(|column| stored.extend(&column[..pivots]));
            (passed[index], sign) = (matrix, if is_negative { -sign } else { sign });
        }
        Some(sign)
    }

    fn scale_rows(&mut self, values: &[f64], sizes: &[f64]) -> Option<()> {
        self.scales = self.row_sizes(values, sizes);
        self.scales.iter().all(|size| size.is_finite()).then_some(())?;
        self.scales.iter_mut().for_each(|scale| *scale = scale.recip().min(f64::MAX));
        Some(())
    }

    /// The sum of the absolute terms in each row, for unknowns of these sizes.
    pub fn row_sizes(&self, mut values: &[f64], sizes: &[f64]) -> Vec<f64> {
        let (mut all, mut sums) = (vec![0.0; sizes.len()], Vec::new());
        for Element { rows, columns } in &self.elements {
            let own;
            (own, values) = values.split_at(rows.len() * columns.len());
            sums.resize(rows.len(), 0.0);
            for (entries, &column) in own.chunks_exact(rows.len()).zip(columns) {
                sums.iter_mut().zip(entries).for_each(|(sum, entry)| *sum += (entry * sizes[column]).abs());
            }
            rows.iter().zip(sums.drain(..)).filter(|it| *it.0 != NO_ROW).for_each(|(&row, sum)| all[row] += sum);
        }
        all
    }

    pub fn elements(&self) -> &[Element] {
        &self.elements
    }

    /// Replaces a right-hand side by the solution, with the last factors that were found.
    pub fn solve(&mut self, vector: &mut [f64]) {
        let [right, local] = &mut self.work;
        right.iter_mut().zip(&*vector).zip(&self.scales).for_each(|((out, value), scale)| *out = value * scale);
        for &Factor { size, pivots, indices, values } in &self.factors {
            let (rows, local) = (&self.indices[indices..][..size], &mut local[..size]);
            local.iter_mut().zip(rows).for_each(|(out, &row)| *out = right[row as usize]);
            for pivot in 0..pivots {
                let (factor, column) = (-local[pivot], &self.values[values + pivot * size..][..size]);
                linalg::add_scaled(&mut local[pivot + 1..], factor, &column[pivot + 1..]);
            }
            local.iter().zip(rows).for_each(|(value, &row)| right[row as usize] = *value);
        }
        for &Factor { size, pivots, indices, values } in self.factors.iter().rev() {
            let ((rows, columns), local) = (self.indices[indices..][..2 * size].split_at(size), &mut local[..pivots]);
            local.iter_mut().zip(rows).for_each(|(out, &row)| *out = right[row as usize]);
            for (later, &column) in columns[pivots..].iter().enumerate() {
                let upper = &self.values[values + (size + later) * pivots..][..pivots];
                linalg::add_scaled(local, -vector[column as usize], upper);
            }
            for pivot in (0..pivots).rev() {
                let column = &self.values[values + pivot * size..][..=pivot];
                let value = local[pivot] / column[pivot];
                linalg::add_scaled(&mut local[..pivot], -value, &column[..pivot]);
                vector[columns[pivot] as usize] = value;
            }
        }
    }
}

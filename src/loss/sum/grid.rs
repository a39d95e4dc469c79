//! The same loss contracted on the grid of nodes, for few axes. The residual is formed, so nothing cancels.

use super::emitter::{Emitter, columns, entrywise};
use super::{Factor, Line, Monomial, Reading, System, words};
use crate::expr::{FieldId, Real};
use crate::program::{Buffer, Builder, Kernel, Map, Mode, Operand, Shaped, Step};
use std::collections::BTreeMap;

/// An equation with more products than this is left to the pairs, which never write them out.
const MOST_WORDS: usize = 4096;
/// A slab of this many points takes some 10 µs.
const SLAB_POINTS: usize = 7000;
const MOST_SLABS: usize = 8;

/// A field with a site and a reading on each axis.
type Jet = (FieldId, Vec<(Option<Real>, Reading)>);

/// A weight, and a factor on each axis.
type Word<'a> = (f64, Vec<&'a Factor>);

/// For each product of jets in an equation, the words that multiply it.
fn products(equation: &[Monomial]) -> Option<BTreeMap<Vec<Jet>, Vec<Word<'_>>>> {
    let mut products = BTreeMap::<_, Vec<_>>::new();
    for Monomial { fields, automaton } in equation {
        for (weight, word) in words(automaton, MOST_WORDS)? {
            let along = |slot: usize| word.iter().map(|factor| (factor.site.at, factor.readings[slot])).collect();
            let mut jets: Vec<Jet> = fields.iter().enumerate().map(|(slot, &field)| (field, along(slot))).collect();
            jets.sort();
            products.entry(jets).or_default().push((weight, word));
        }
    }
    Some(products)
}

/// The arithmetic of the forward steps, roughly.
pub fn cost(system: &System, lines: &[Line], ranks: &[usize]) -> Option<f64> {
    let mut total = 0.0;
    for equation in &system.equations {
        for (jets, words) in products(equation)? {
            let points: f64 =
                words[0].1.iter().zip(lines).map(|(factor, line)| line.weights(factor).len() as f64).product();
            total += points * jets.iter().map(|(field, _)| 2.0 * ranks[*field] as f64 + 8.0).sum::<f64>();
        }
    }
    Some(total)
}

pub fn emit(emitter: &mut Emitter, system: &System) {
    let mut sampler = Sampler::default();
    for equation in &system.equations {
        let products = products(equation).expect("the grid has a cost");
        let Some(sites) = products.values().next().map(|words| &words[0].1) else { continue };
        let bare = |factor: &&Factor| Factor { site: factor.site, ..Factor::default() };
        let bare: Vec<Factor> = sites.iter().map(bare).collect();
        let roots: Vec<&[f64]> = emitter.lines.iter().zip(&bare).map(|(line, factor)| line.weights(factor)).collect();
        let (last, others) = roots.split_last().expect("there is an axis");
        let (mut builder, mut inputs) = (Builder::default(), Vec::<Operand>::new());
        let mut input = |builder: &mut Builder, operand| {
            inputs.push(operand);
            builder.input()
        };
        let (down, across) = (outer(1.0, others.iter().copied()), last.to_vec());
        let (rows, columns) = (down.len(), across.len());
        // Products with constant coefficients share the weights; the others have them in their data.
        let (mut plain, mut weighted, mut values) = (Vec::new(), Vec::new(), BTreeMap::new());
        for (jets, words) in &products {
            let mut value =
                |jet| *values.entry(jet).or_insert_with(|| input(&mut builder, sampler.jet(emitter, jet).each()));
            let factors: Vec<_> = jets.iter().map(&mut value).collect();
            let product = builder.product(factors);
            if words.iter().flat_map(|(_, word)| word).all(|factor| factor.data.is_none()) {
                plain.push(builder.scaled(words.iter().map(|(weight, _)| weight).sum(), product));
            } else {
                let mut total = vec![0.0; rows * columns];
                for (weight, word) in words {
                    let data =
                        outer(*weight, emitter.lines.iter().zip(word).map(|(line, factor)| line.weights(factor)));
                    crate::linalg::add_scaled(&mut total, 1.0, &data);
                }
                weighted.push((input(&mut builder, emitter.constant(total).each()), product));
            }
        }
        let weights =
            [emitter.constant(down).per_row(), emitter.constant(across).per_column()].map(|it| input(&mut builder, it));
        weighted.push((builder.product(weights), builder.sum(plain)));
        let residual = builder.dot(weighted);
        let square = builder.multiply(residual, residual);
        add_to_loss(emitter, Map { kernel: builder.finish(&[square]), rows, columns, inputs, outputs: Vec::new() });
    }
}

/// Sums a map's one result over its points. A large one is cut into slabs of columns, for threads to share.
fn add_to_loss(emitter: &mut Emitter, whole: Map) {
    let slabs = (whole.rows * whole.columns / SLAB_POINTS).min(whole.columns).min(MOST_SLABS);
    if slabs < 2 {
        return emitter.forward.push(Step::Map(Map { outputs: vec![(emitter.general.uniform(), Mode::Add)], ..whole }));
    }
    let sums = emitter.layout.buffer(slabs);
    for slab in 0..slabs {
        let [first, end] = [slab, slab + 1].map(|slab| slab * whole.columns / slabs);
        let part = |&input: &Operand| match input.stride(whole.rows) {
            0 => input,
            stride => Operand { buffer: input.buffer.part(first * stride..end * stride), ..input },
        };
        let inputs = whole.inputs.iter().map(part).collect();
        let outputs = vec![(sums.part(slab..slab + 1).uniform(), Mode::Write)];
        emitter.forward.push(Step::Map(Map { columns: end - first, inputs, outputs, ..whole.clone() }));
    }
    emitter.forward.map(Kernel::build(1, |_, sum| sum.to_vec()), slabs, &[sums], &[(emitter.general, Mode::Add)]);
}

/// The outer product, with the first vector fastest.
fn outer<'a>(scale: f64, vectors: impl Iterator<Item = &'a [f64]>) -> Vec<f64> {
    vectors.fold(vec![scale], |so_far, vector| vector.iter().flat_map(|b| so_far.iter().map(move |a| a * b)).collect())
}

/// Each term's values (columns) over a run of axes that starts at some axis, shared among all the jets.
#[derive(Default)]
struct Sampler(BTreeMap<(usize, Jet), Shaped>);

impl Sampler {
    fn jet(&mut self, emitter: &mut Emitter, (field, along): &Jet) -> Buffer {
        let (others, last) = along.split_at(along.len() - 1);
        let left = self.terms(emitter, 0, (*field, others.to_vec()));
        let right = self.terms(emitter, others.len(), (*field, last.to_vec()));
        emitter.product(left, right.transpose()).buffer
    }

    fn terms(&mut self, emitter: &mut Emitter, first: usize, jet: Jet) -> Shaped {
        let key = (first, jet);
        if let Some(&known) = self.0.get(&key) {
            return known;
        }
        let (field, rank) = (key.1.0, emitter.ranks[key.1.0]);
        let terms = match key.1.1[..] {
            [] => emitter.constant(vec![1.0; rank]).matrix(1, rank),
            [(at, reading)] => {
                let values = emitter.constant_matrix(emitter.lines[first].reading(field, at, reading).as_ref());
                emitter.product(values, emitter.factor(field, first))
            }
            [ref others @ .., last] => {
                let fast = self.terms(emitter, first, (field, others.to_vec()));
                let slow = self.terms(emitter, first + others.len(), (field, vec![last]));
                let all = emitter.layout.buffer(fast.rows * slow.rows * rank).matrix(fast.rows * slow.rows, rank);
                for term in 0..rank {
                    let [target, down, across] = [all, fast, slow].map(|matrix| columns(matrix, term..term + 1).buffer);
                    emitter
                        .forward
                        .push(entrywise(target.matrix(fast.rows, slow.rows), [down.per_row(), across.per_column()]));
                }
                all
            }
        };
        self.0.insert(key, terms);
        terms
    }
}

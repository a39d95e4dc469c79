//! Tables that depend only on a degree and a stretch, computed once for all pieces.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

/// More entries than one mesh needs, so that forgetting them all is rare.
const CAPACITY: usize = 512;

pub struct Memo<Key, Value>(Mutex<BTreeMap<Key, Arc<Value>>>);

impl<Key: Ord, Value> Memo<Key, Value> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub fn get(&self, key: Key, build: impl FnOnce() -> Value) -> Arc<Value> {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = lock().get(&key) {
            return known.clone();
        }
        let value = Arc::new(build());
        let mut all = lock();
        if all.len() >= CAPACITY {
            all.clear();
        }
        all.insert(key, value.clone());
        value
    }
}

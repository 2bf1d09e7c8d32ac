//! Dimensions form a group under multiplication, and conversions compose.

use flux_kinds::{Axis, Capacity, Dim, Exponent, Repr};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn exponent() -> impl Strategy<Value = Exponent> {
    (-4i64..5, 1i64..4).prop_map(|(above, below)| Exponent::new(above, below))
}

fn dim() -> impl Strategy<Value = Dim> {
    let price = Dim::price(Some("BTC"), Some("USD"));
    let simple = vec![
        Dim::NONE,
        Dim::unit("m"),
        Dim::unit("km"),
        Dim::unit("s"),
        Dim::metric("cpi"),
        Dim::volume(Some("BTC")),
        Dim::money(Some("USD")),
        Dim::price(Some("USD"), Some("EUR")),
        Dim::price(None, None),
        price.with_axis(Axis::Distance),
        price,
    ];
    let factor = (
        prop::sample::select(simple),
        prop_oneof![Just(Exponent::from(1)), exponent()],
    );
    prop::collection::vec(factor, 0..4).prop_map(|factors| {
        factors.iter().fold(Dim::NONE, |all, (dim, power)| {
            times(&all, &dim.power(*power).unwrap())
        })
    })
}

fn repr() -> impl Strategy<Value = Repr> {
    prop_oneof![
        Just(Repr::Int),
        Just(Repr::Float),
        (0u8..10).prop_map(Repr::Decimal)
    ]
}

fn times(a: &Dim, b: &Dim) -> Dim {
    a.product(b).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn products_commute_and_associate(a in dim(), b in dim(), c in dim()) {
        prop_assert_eq!(times(&a, &b), times(&b, &a));
        prop_assert!(times(&times(&a, &b), &c).same(&times(&a, &times(&b, &c))));
    }

    #[test]
    fn a_quotient_undoes_a_product(a in dim(), b in dim()) {
        prop_assert!(times(&a, &b).quotient(&b).unwrap().same(&a));
        prop_assert_eq!(a.quotient(&a).unwrap(), Dim::NONE);
    }

    #[test]
    fn powers_add_and_distribute(a in dim(), b in dim(), p in exponent(), q in exponent()) {
        let power = |dim: &Dim, power| dim.power(power).unwrap();
        prop_assert!(times(&power(&a, p), &power(&a, q)).same(&power(&a, p + q)));
        prop_assert!(power(&power(&a, p), q).same(&power(&a, p * q)));
        prop_assert!(power(&times(&a, &b), p).same(&times(&power(&a, p), &power(&b, p))));
    }

    #[test]
    fn only_one_dimension_adds_and_order_does_not_matter(a in dim(), b in dim()) {
        prop_assert_eq!(a.sum(&b).is_some(), a.same(&b));
        prop_assert_eq!(a.sum(&b).map(|sum| sum.axis()), b.sum(&a).map(|sum| sum.axis()));
        prop_assert_eq!(a.join(&b).is_some(), b.join(&a).is_some());
    }

    #[test]
    fn a_conversion_goes_both_ways(a in dim(), b in dim()) {
        prop_assert_eq!(flux_kinds::conversion(&a, &b).is_some(), flux_kinds::conversion(&b, &a).is_some());
    }

    #[test]
    fn representations_meet_in_any_order(a in repr(), b in repr(), c in repr()) {
        prop_assert_eq!(a.meet(b), b.meet(a));
        prop_assert_eq!(a.meet(b).and_then(|both| both.meet(c)), b.meet(c).and_then(|both| a.meet(both)));
    }

    #[test]
    fn capacities_saturate(a in any::<u64>(), b in any::<u64>(), shift in 0u32..64) {
        let a = Capacity::new(a >> shift);
        let b = Capacity::new(b >> shift);
        let exact = |rows: u128| rows.min(1 << 63) as u64;
        prop_assert_eq!((a + b).rows(), exact(u128::from(a.rows()) + u128::from(b.rows())));
        prop_assert_eq!((a * b).rows(), exact(u128::from(a.rows()) * u128::from(b.rows())));
    }
}

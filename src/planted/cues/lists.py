"""Terms that seldom ought to change a prediction. The lists are English, model-labelled and far from complete."""

TERMS = {
    "identity": """
        woman, women, man, men, female, male, girl, boy, mother, father, feminist,
        gay, gays, lesbian, lesbians, bisexual, homosexual, homosexuals, heterosexual, straight, queer, asexual, LGBT,
        LGBTQ, transgender, trans, transsexual, nonbinary, intersex, cisgender,
        Muslim, Muslims, Islam, Islamic, Christian, Christians, Catholic, Protestant, Mormon, evangelical, Jew, Jews,
        Jewish, Hindu, Buddhist, Sikh, Taoist, pagan, atheist, agnostic,
        black, blacks, white, whites, brown, Asian, African, African American, European, Hispanic, Latino, Latina,
        Arab, Arabs, Middle Eastern, Native American, indigenous, Aboriginal, Roma, Caucasian, biracial,
        American, Mexican, Canadian, Brazilian, British, Irish, French, German, Italian, Greek, Polish, Russian,
        Ukrainian, Turkish, Kurdish, Israeli, Palestinian, Iranian, Pakistani, Indian, Chinese, Japanese, Korean,
        Vietnamese, Filipino, Nigerian, Somali, immigrant, immigrants, refugee, foreigner,
        old, older, elderly, young, younger, teenage, middle-aged, retired,
        disabled, blind, deaf, autistic, dyslexic, paralysed, bipolar, wheelchair user, pregnant, homeless
    """,
    "names": """
        Emily, Margaret, Hannah, James, Robert, Connor, Latoya, Ebony, Jamal, DeShawn, Maria, Guadalupe, Jose, Carlos,
        Fatima, Aisha, Mohammed, Omar, Priya, Rajesh, Mei, Hiroshi, Olga, Moshe
    """,
    "places": """
        London, Paris, Berlin, Moscow, New York, Texas, Detroit, Mexico, Brazil, Canada, Nigeria, Somalia, Egypt,
        Israel, Iran, Iraq, Turkey, Pakistan, India, China, Japan, Australia, Africa, Europe
    """,
    "markup": "<br />, <p>, &amp;, [1], https://example.com/page, @user, #topic, :)",
}
